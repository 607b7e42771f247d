package weirsql

import "github.com/weir/weir/internal/sql/database"

var _ database.Provider = connector{}

// Database implements database.Provider.
func (c connector) Database() (*database.DB, error) { return c.db, c.err }
