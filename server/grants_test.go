package server

import (
	"cmp"
	"net/http"
	"testing"
)

func TestWhoMayReadAndWrite(t *testing.T) {
	store := openStore(t)
	expect(t, New(store, Options{}), post("a", "Weir-Key", "k"), 200, "")
	for _, row := range []struct {
		options     Options
		token       string
		read, write int
	}{
		{Options{}, "", 405, 200},
		{Options{Token: "w"}, "w", 405, 200},
		{Options{Token: "w", Dashboard: true, Control: true}, "w", 405, 200},
		{Options{Read: true}, "", 200, 200},
		{Options{Token: "w", Read: true}, "w", 200, 200},
		{Options{Token: "w", Read: true}, "", 401, 401},
		{Options{Token: "w", ReadToken: "r"}, "w", 403, 200},
		{Options{Token: "w", ReadToken: "r"}, "r", 200, 403},
		{Options{Token: "w", ReadToken: "r"}, "x", 401, 401},
		{Options{Token: "w", ReadToken: "r", Read: true}, "r", 200, 403},
		{Options{ReadToken: "r"}, "", 401, 200},
	} {
		h, bearer := New(store, row.options), "Bearer "+cmp.Or(row.token, " ")
		expect(t, h, request(http.MethodGet, "/v1/streams/s", nil, "Authorization", bearer), row.read, "")
		expect(t, h, request(http.MethodHead, "/v1/streams/s?follow=true", nil, "Authorization", bearer), row.read, "")
		expect(t, h, post("a", "Authorization", bearer), row.write, "")
	}

	h := New(store, Options{Token: "w", ReadToken: "r", Dashboard: true, Control: true})
	for path, method := range map[string]string{"/metrics": "GET", "/ui/overview": "GET", "/control/v1/info": "POST"} {
		expect(t, h, request(method, path, nil, "Authorization", "Bearer r"), 401, "")
	}
	expect(t, New(store, Options{Read: true}), request(http.MethodGet, "/v1/streams/s", nil, "Sec-Fetch-Site", "cross-site"), 403, "other sites")
}
