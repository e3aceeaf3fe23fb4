// A provider of OpenID Connect for tests. Its one argument is a JSON file of settings, and it prints its issuer once it listens.
// Its forms take any password.

import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

/**
 * @typedef {object} Settings
 * @property {string} installed the folder that the package is installed in
 * @property {string} pem a file with the certificate and its key
 * @property {string} clientID
 * @property {string} clientSecret
 * @property {string} redirectURL
 * @property {Record<string, object>} people the claims of each login
 */

/** @type {Settings} */
const settings = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const library = createRequire(`${settings.installed}/`).resolve('oidc-provider');
const { default: Provider } = await import(pathToFileURL(library));

const pem = readFileSync(settings.pem);
const server = createServer({ key: pem, cert: pem });
// The console is at 127.0.0.1, so for a browser this is another site.
await new Promise((resolve) => server.listen(0, '127.0.0.2', resolve));
const issuer = `https://127.0.0.2:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [{
    client_id: settings.clientID,
    client_secret: settings.clientSecret,
    redirect_uris: [settings.redirectURL],
    grant_types: ['authorization_code', 'urn:ietf:params:oauth:grant-type:device_code'],
  }],
  claims: { email: ['email', 'email_verified'], profile: ['preferred_username'], groups: ['groups'] },
  pkce: { required: () => true },
  features: { deviceFlow: { enabled: true } },
  findAccount: (_context, login) => ({ accountId: login, claims: () => ({ sub: login, ...settings.people[login] }) }),
});
server.on('request', provider.callback());
console.log(`issuer ${issuer}`);
