//go:build api

package released

import (
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

// The tests of package server hold the description to the handler.
func TestBaselineOfTheRoutes(t *testing.T) {
	doc, err := openapi3.NewLoader().LoadFromFile("../../../docs/reference/openapi.yaml")
	check(t, err)
	var features []string
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			features = append(features, describeRoute(method+" "+path, slices.Concat(item.Parameters, operation.Parameters), operation.Responses)...)
		}
	}
	slices.Sort(features)
	holdToBaseline(t, "routes.txt", slices.Compact(features))
}

func describeRoute(route string, parameters openapi3.Parameters, responses *openapi3.Responses) []string {
	features, required := []string{route}, []string{}
	for _, p := range parameters {
		features = append(features, describeSchema(route+" takes "+p.Value.In+" "+p.Value.Name, p.Value.Schema.Value)...)
		if p.Value.Required {
			required = append(required, p.Value.Name)
		}
	}
	// One line, so that a further one is a change and not an addition.
	features = append(features, route+" requires ["+strings.Join(required, " ")+"]")
	for status, response := range responses.Map() {
		for name, header := range response.Value.Headers {
			features = append(features, describeSchema(route+" "+status+" header "+name, header.Value.Schema.Value)...)
		}
		for kind, content := range response.Value.Content {
			features = append(features, describeSchema(route+" "+status+" "+kind, content.Schema.Value)...)
		}
	}
	return features
}

func describeSchema(name string, schema *openapi3.Schema) (features []string) {
	for _, kind := range schema.Type.Slice() {
		features = append(features, name+" "+kind)
	}
	for _, value := range schema.Enum {
		features = append(features, name+" = "+value.(string))
	}
	for _, member := range schema.Required {
		features = append(features, name+" always has "+member)
	}
	for member, property := range schema.Properties {
		features = append(features, describeSchema(name+" ."+member, property.Value)...)
	}
	for _, choice := range schema.OneOf {
		features = append(features, describeSchema(name, choice.Value)...)
	}
	if schema.Items != nil {
		features = append(features, describeSchema(name+" []", schema.Items.Value)...)
	}
	return features
}
