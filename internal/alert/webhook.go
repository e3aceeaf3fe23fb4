package alert

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

// writeWebhook follows the Standard Webhooks specification. Without a secret there is no signature.
func writeWebhook(m *message) ([]byte, error) {
	body, err := json.Marshal(m.alert)
	timestamp := strconv.FormatInt(m.now.Unix(), 10)
	m.header.Set("Webhook-Id", m.alert.Key)
	m.header.Set("Webhook-Timestamp", timestamp)
	if err != nil || m.secret == "" {
		return body, err
	}
	key := []byte(m.secret)
	if encoded, found := strings.CutPrefix(m.secret, "whsec_"); found {
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, errors.New("its secret starts with whsec_, but the rest is not base64")
		}
		key = decoded
	}
	m.header.Set("Webhook-Signature", "v1,"+sign(key, m.alert.Key+"."+timestamp+"."+string(body)))
	return body, nil
}
