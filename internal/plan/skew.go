package plan

// Skew lets a shuffle join spread its hot keys. The Send of the left input and the Join
// both carry it. A key is named by its partition hash, and its owner is the instance of
// the join to which that hash leads.
//
// A sender that sees hot keys asks for them. Each owner answers the first ask, and no
// other: it lends its right rows of those keys to every instance, and grants the keys
// to the senders. From then on a left row of a granted key may go to any instance,
// where a second join matches it against the lent rows. Every left row thus meets all
// its matches once, whenever its sender hears of the grant. A join that emits right rows
// for having or lacking a match grants only keys whose rows all have one already.
type Skew struct {
	// Keys are the indexes of the Join's keys by which the inputs are shuffled.
	Keys []int
	// Asks go from the senders to the join, and Grants back. A row is a list of hashes.
	Asks, Grants ExchangeID
	// Lent broadcasts right rows among the join's instances.
	Lent ExchangeID
	// Hot takes the left rows of granted keys to any instance.
	Hot ExchangeID
}

// Scatter lets a shuffle join spread the keys that are hot in its right input. The Join and
// the Sends of both inputs carry it.
//
// A sender of the right input that finds a key hot sends its later rows to any instance,
// and at its end names all such keys. The senders of the left input wait for that, as the
// join would, and then send the rows of those keys to every instance.
type Scatter struct {
	// Scattered takes right rows to any instance, and Copied left rows to every one.
	Scattered, Copied ExchangeID
	// Notice goes from the right input's senders to the left's. A row is a list of hashes.
	Notice ExchangeID
}

// CanCopyLeft is CanCopyRight for a left row.
func (k JoinKind) CanCopyLeft() bool {
	return k == InnerJoin || k == RightJoin || k == RightSemiJoin || k == RightAntiJoin
}

// CanCopyRight reports whether a right row may be in several instances of the join: it
// may if the join says nothing of it but its matches.
func (k JoinKind) CanCopyRight() bool {
	return k != RightJoin && k != FullJoin && k != RightSemiJoin && k != RightAntiJoin
}
