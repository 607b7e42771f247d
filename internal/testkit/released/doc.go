// Package released holds the tests that keep weir's promises of compatibility:
// the stores that each release wrote, and the lists of its Go API, its routes and its
// command line. See docs/internals/testing.md.
package released
