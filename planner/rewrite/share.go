package rewrite

func (o *optimizer) shareSubplans() { o.sortSpools() }
