package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgplex/pgparser/nodes"
)

// A Command has the arguments of a statement about a client's session.
type Command struct {
	// Name is a setting in lower case, a savepoint, a prepared statement, a cursor or a channel.
	// For a Discard it is plans, sequences or temp. It is "" for ALL.
	Name string
	// Value is what a Set gives. The items of a list are joined by ", ".
	Value string
	// Local is for SET LOCAL, and Chain for AND CHAIN.
	Local, Chain bool
	// Modes are those of a Begin or a SetTransaction, as the settings transaction_isolation, transaction_read_only
	// and transaction_deferrable. For SET SESSION CHARACTERISTICS their names begin with default_.
	Modes map[string]string
}

// IsSession reports whether it is a kind that only SplitSession gives, and that has a Command in place of a Bound.
func (k Kind) IsSession() bool { return k >= Set }

var sessionKeywords = []string{
	"set", "reset", "show", "begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release",
	"discard", "deallocate", "close", "unlisten",
}

var transactionKinds = map[nodes.TransactionStmtKind]Kind{
	nodes.TRANS_STMT_BEGIN: Begin, nodes.TRANS_STMT_START: Begin, nodes.TRANS_STMT_COMMIT: Commit, nodes.TRANS_STMT_ROLLBACK: Rollback,
	nodes.TRANS_STMT_SAVEPOINT: Savepoint, nodes.TRANS_STMT_RELEASE: Release, nodes.TRANS_STMT_ROLLBACK_TO: RollbackTo,
}

var discarded = map[nodes.DiscardMode]string{nodes.DISCARD_PLANS: "plans", nodes.DISCARD_SEQUENCES: "sequences", nodes.DISCARD_TEMP: "temp"}

func (s *Statement) isSessionCommand() bool {
	return s.inSession && s.token(0).kind == tokenKeyword && slices.Contains(sessionKeywords, s.token(0).text)
}

// readCommand sets Kind and Command.
func (s *Statement) readCommand() error {
	if s.params > 0 {
		return s.errorAt(0, "syntax error: %s takes no parameters", strings.ToUpper(s.token(0).text)).hint("write the value in the statement")
	}
	switch n := s.tree.(type) {
	case *nodes.VariableSetStmt:
		s.Kind, s.Command = s.readSet(n)
	case *nodes.VariableShowStmt:
		s.Kind, s.Command.Name = Show, s.settingName(n.Name)
	case *nodes.TransactionStmt:
		s.Kind, s.Command = transactionKinds[n.Kind], Command{Name: s.untagged(n.Savepoint), Chain: n.Chain, Modes: s.modes("", n.Options)}
	case *nodes.DiscardStmt:
		s.Kind, s.Command.Name = Discard, discarded[n.Target]
	case *nodes.DeallocateStmt:
		s.Kind, s.Command.Name = Deallocate, s.untagged(n.Name)
	case *nodes.ClosePortalStmt:
		s.Kind, s.Command.Name = Close, s.untagged(n.Portalname)
	case *nodes.UnlistenStmt:
		s.Kind, s.Command.Name = Unlisten, s.untagged(n.Conditionname)
	}
	if s.Kind == 0 {
		return s.errorAt(0, "this form of %s is not supported", strings.ToUpper(s.token(0).text))
	}
	return nil
}

func (s *Statement) readSet(n *nodes.VariableSetStmt) (Kind, Command) {
	c := Command{Name: s.settingName(n.Name), Local: n.IsLocal}
	switch {
	case n.Kind == nodes.VAR_SET_VALUE:
		var values []string
		for _, arg := range items(n.Args) {
			values = append(values, s.settingValue(arg))
		}
		c.Value = strings.Join(values, ", ")
		return Set, c
	case n.Kind == nodes.VAR_SET_DEFAULT, n.Kind == nodes.VAR_RESET, n.Kind == nodes.VAR_RESET_ALL:
		return Reset, c
	case n.Name == "TRANSACTION":
		return SetTransaction, Command{Modes: s.modes("", n.Args)}
	case n.Name == "SESSION CHARACTERISTICS":
		return SetTransaction, Command{Modes: s.modes("default_", n.Args)}
	}
	return 0, c
}

func (s *Statement) modes(prefix string, list *nodes.List) map[string]string {
	modes := map[string]string{}
	for _, item := range items(list) {
		mode := item.(*nodes.DefElem)
		value := s.settingValue(mode.Arg)
		modes[prefix+mode.Defname] = strings.NewReplacer("0", "off", "1", "on").Replace(value)
	}
	return modes
}

func (s *Statement) settingName(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = fold(s.untagged(part))
	}
	if name = strings.Join(parts, "."); name != "all" {
		return name
	}
	return ""
}

func (s *Statement) settingValue(n nodes.Node) string {
	switch v := n.(type) {
	case *nodes.A_Const:
		return s.settingValue(v.Val)
	case *nodes.TypeCast: // SET TIME ZONE INTERVAL '1:00'
		return s.settingValue(v.Arg)
	case *nodes.String:
		return s.untagged(v.Str)
	case *nodes.Integer:
		return strconv.FormatInt(v.Ival, 10)
	case *nodes.Float:
		return v.Fval
	}
	return ""
}

func (s *Statement) untagged(text string) string { return (&binder{Statement: s}).word(text).text }
