package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/query"
)

type stateEntry struct {
	Operator string          `json:"operator"`
	Key      json.RawMessage `json:"key"`
	Value    json.RawMessage `json:"value"`
}

func (a *app) jobStateCommand() *cobra.Command {
	var (
		operator, key, prefix, savepoint string
		asJSON                           bool
	)
	cmd := &cobra.Command{
		Use:   "state --dir D JOB",
		Short: "Show a job's committed keyed state",
		Example: `  streamctl job state --dir data totals --key Alice
  streamctl job state --dir data totals --prefix Al
  streamctl job state --dir data totals --savepoint before-deploy
  streamctl job state --dir data billing --operator usage --json`,
	}
	cmd.Flags().StringVar(&operator, "operator", "", "only the state of this `name`")
	cmd.Flags().StringVar(&key, "key", "", "only this `key`: plain text, or JSON for a struct")
	cmd.Flags().StringVar(&prefix, "prefix", "", "only the keys that start with this `text`; of a struct, its first field, or JSON with its first fields")
	cmd.Flags().StringVar(&savepoint, "savepoint", "", "as of "+savepointUsage)
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON Lines")
	return a.onJob(cmd, func(ctx context.Context, c *console, s *weir.Store, job string) error {
		// The key of a list or a map is only the first field of its entries'.
		var keys, items checkpoint.Range[json.RawMessage]
		byKey := cmd.Flags().Changed("key")
		if byKey {
			if err := refuseFlags(cmd, "with --key", "prefix"); err != nil {
				return err
			}
			keys, items = checkpoint.KeyText(key), checkpoint.PrefixText(key)
		} else if prefix != "" {
			keys, items = checkpoint.PrefixText(prefix), checkpoint.PrefixText(prefix)
		}
		definition, err := checkpoint.Describe(ctx, s, job)
		if err == nil && cmd.Flags().Changed("savepoint") {
			var asOf checkpoint.Savepoint
			asOf, err = findSavepoint(ctx, s, job, savepoint)
			definition, keys, items = asOf.Job, keys.AsOf(asOf), items.AsOf(asOf)
		}
		if err != nil {
			return err
		}
		if isSQL(definition.Query) {
			return explainSQLState(definition)
		}
		var destination io.Writer = c
		if !asJSON {
			destination = c.columns("OPERATOR", "KEY", "VALUE")
		}
		out, found := bufio.NewWriterSize(destination, outputBuffer), false
		err = visitState(ctx, c, s, definition, operator, keys, items, func(entry stateEntry) error {
			found = true
			return entry.write(out, asJSON)
		})
		if err == nil && byKey && !found {
			err = fault.New(fault.ErrNotFound, "job %q has no state for the key %q; leave out --key to list those that it has", job, key)
		}
		return cmp.Or(out.Flush(), err)
	})
}

// visitState scans one operator or, if that is "", each that has keyed state.
func visitState(ctx context.Context, c *console, s *weir.Store, definition checkpoint.Definition, operator string,
	keys, items checkpoint.Range[json.RawMessage], visit func(stateEntry) error,
) error {
	job := definition.Name
	var operators []string
	ranges := map[string]checkpoint.Range[json.RawMessage]{operator: keys}
	for _, o := range definition.Operators {
		if ranges[o.Name] = keys; strings.HasPrefix(o.Kind, state.KindList) || strings.HasPrefix(o.Kind, state.KindMap) {
			ranges[o.Name] = items
		}
		if o.Keyed {
			operators = append(operators, o.Name)
		}
	}
	if operator != "" {
		operators = []string{operator}
	} else if len(operators) == 0 {
		return fmt.Errorf("job %q has no keyed state; a query keeps some with --total, once it has run", job)
	}
	q, notQuery := query.Parse(definition.Query)
	for _, name := range operators {
		for entry, err := range checkpoint.ScanJSON(ctx, s, job, name, ranges[name]) {
			if errors.Is(err, weir.ErrNotFound) && len(operators) > 1 { // no output uses it
				c.warn("%v", err)
				break
			} else if err != nil {
				return err
			}
			if notQuery == nil {
				entry.Value = q.StateValue(name, entry.Value)
			}
			if err := visit(stateEntry{name, entry.Key, entry.Value}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e stateEntry) write(out io.Writer, asJSON bool) error {
	if asJSON {
		return writeJSONLines(out, e)
	}
	var key string
	if json.Unmarshal(e.Key, &key) != nil { // only a string loses its quotes
		key = string(e.Key)
	}
	_, err := fmt.Fprintf(out, "%s\t%s\t%s\n", e.Operator, escape(key), escape(string(e.Value)))
	return err
}
