// Package pgcatalog describes a store as PostgreSQL would: its types, its settings, and the
// tables of pg_catalog and information_schema.
package pgcatalog

// The names of the only database, and of the schema of all streams, tables and views.
const (
	Database = "weir"
	Public   = "public"
)

// UserSetting is the setting that holds current_user.
const UserSetting = "session_authorization"

// Settings returns a new map of those that a session starts with, by their names in lower case.
//
// Clients choose their questions by server_version, and the tables here have the columns that it leads them to read.
func Settings() map[string]string {
	return map[string]string{
		"server_version": "14.0", "server_version_num": "140000",
		"server_encoding": "UTF8", "client_encoding": "UTF8", "lc_collate": "C", "lc_ctype": "C",
		"datestyle": "ISO, MDY", "intervalstyle": "postgres", "timezone": "UTC", "integer_datetimes": "on", "extra_float_digits": "1",
		"standard_conforming_strings": "on", "search_path": Public, "max_identifier_length": "255",
		"transaction_isolation": "read committed", "default_transaction_isolation": "read committed",
		"transaction_read_only": "off", "default_transaction_read_only": "off", "in_hot_standby": "off",
		"application_name": "", "is_superuser": "off", UserSetting: "weir",
	}
}
