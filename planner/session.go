package planner

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

func (b statementBinder) set(n *pg.VariableSetStmt) (Command, error) {
	switch {
	case n.Kind == pg.VariableSetKind_VAR_SET_CURRENT:
		return nil, b.refuse("SET FROM CURRENT")
	case n.Kind != pg.VariableSetKind_VAR_SET_MULTI:
	case n.Name == "TRANSACTION", n.Name == "SESSION CHARACTERISTICS":
		return &SetModes{transactionModes(n.Args, n.Name == "TRANSACTION")}, nil
	default:
		return nil, b.refuse("SET " + n.Name)
	}
	values := make([]string, len(n.Args))
	for i, arg := range n.Args {
		var ok bool
		if values[i], ok = literalText(arg); !ok {
			return nil, b.refuse("a setting's value that is not a name, a string or a number")
		}
	}
	set := &Set{Name: strings.ToLower(n.Name), Value: strings.Join(values, ", "), Reset: n.Kind != pg.VariableSetKind_VAR_SET_VALUE, Local: n.IsLocal}
	if set.Name == "search_path" { // each of whose values is one name
		set.Value = FormatNames(values...)
	}
	return set, nil
}

// transactionModes returns the settings that modes such as READ ONLY stand for, in this
// transaction or as the default of later ones.
func transactionModes(options []*pg.Node, thisOne bool) (modes []Set) {
	for _, option := range options {
		def := option.GetDefElem()
		if def.Defname == "transaction_deferrable" {
			continue // it only qualifies SERIALIZABLE, which is refused
		}
		mode := Set{Name: def.Defname, Local: thisOne}
		if mode.Value, _ = literalText(def.Arg); !thisOne {
			mode.Name = "default_" + mode.Name
		}
		modes = append(modes, mode)
	}
	return modes
}

func (b statementBinder) transaction(n *pg.TransactionStmt) (Command, error) {
	if n.Chain {
		return nil, b.refuse("AND CHAIN")
	}
	t := &Transaction{Modes: transactionModes(n.Options, true), Savepoint: n.SavepointName}
	switch n.Kind {
	case pg.TransactionStmtKind_TRANS_STMT_BEGIN, pg.TransactionStmtKind_TRANS_STMT_START:
		t.Action = Begin
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT:
		t.Action = Commit
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		t.Action = Rollback
	case pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		t.Action = Savepoint
	case pg.TransactionStmtKind_TRANS_STMT_RELEASE:
		t.Action = Release
	default:
		return nil, b.refuse(strings.ReplaceAll(strings.TrimPrefix(n.Kind.String(), "TRANS_STMT_"), "_", " "))
	}
	return t, nil
}
