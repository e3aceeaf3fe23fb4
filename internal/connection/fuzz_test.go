package connection

import "testing"

// FuzzAddress holds that a database's URL is refused, or gives a configuration.
func FuzzAddress(f *testing.F) {
	f.Add("mysql://etl:p%40ss@db:3306/shop?ssl-mode=REQUIRED&charset=utf8mb4,latin1")
	f.Add("postgres://etl@a,b:5433/shop?keepalives=1&sslmode=disable")
	f.Fuzz(func(t *testing.T, address string) {
		if config, err := MySQLConfig(address); err == nil && config == nil {
			t.Fatal("MySQL has neither an error nor a configuration")
		}
		if config, err := PostgresConfig(address); err == nil && config == nil {
			t.Fatal("PostgreSQL has neither an error nor a configuration")
		}
	})
}
