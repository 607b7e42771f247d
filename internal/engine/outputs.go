package engine

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/fault"
)

// JobOf returns what a *dstream.Job holds. That package sets it, so as to export no way there.
var JobOf func(job any) *Job

// Rows describe what a named output gives.
type Rows struct {
	Output string
	Type   reflect.Type
	// Timed means that the task has each row's event time.
	Timed bool
	// Stamped means that a replay prints each as a JSON object that starts with its batch's time.
	Stamped bool
}

// Output describes the output of that name, or for "" the only one.
func (j *Job) Output(name string) (Rows, error) {
	g, err := j.newGraph()
	if err != nil {
		return Rows{}, err
	}
	var names []string
	for _, rows := range g.Named {
		if rows.Output == name || name == "" && len(g.Named) == 1 {
			return rows, nil
		}
		names = append(names, fmt.Sprintf("%q", rows.Output))
	}
	switch {
	case len(names) == 0:
		return Rows{}, fault.New(fault.ErrInvalid, "job %q has no named output to replay; add one with Save", j.Name)
	case name != "":
		return Rows{}, fault.New(fault.ErrNotFound, "job %q has no output %q, only %s", j.Name, name, strings.Join(names, ", "))
	}
	return Rows{}, fault.New(fault.ErrInvalid, "job %q has the outputs %s; choose one with %v", j.Name, strings.Join(names, ", "), fault.Output)
}

// DependsOnRules reports whether the first release's rules can change the job's rows.
func (j *Job) DependsOnRules() bool {
	g, err := j.newGraph()
	if err != nil {
		return false
	}
	g.activateOutputs(func(*output) bool { return true })
	_, matter := g.rulesMatter()
	return matter
}

// SelectsEvents reports whether a replay keeps only the rows of some event times.
func (g *Graph) SelectsEvents() bool { return !g.EventsFrom.IsZero() || !g.EventsTo.IsZero() }

// checkEventTimes refuses to select by event time in the output of that name, or for ""
// in any, if it has none.
func (g *Graph) checkEventTimes(name string) error {
	i := slices.IndexFunc(g.Named, func(rows Rows) bool { return !rows.Timed && (name == "" || rows.Output == name) })
	if i < 0 || !g.SelectsEvents() {
		return nil
	}
	return fault.New(fault.ErrInvalid, "job %q: the rows of output %q have no event time to select by; they need WithEventTime or a window of event time, "+
		"and after it no operator that gathers rows or works by batch", g.Job.Name, g.Named[i].Output)
}
