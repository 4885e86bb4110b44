package bind

import "context"

type viewKey struct{}

// EnclosingView tells a Catalog, from the context of a call, whose query is being bound:
// that of a view which the Catalog returned or, for nil, the statement's own.
func EnclosingView(ctx context.Context) *View {
	view, _ := ctx.Value(viewKey{}).(*View)
	return view
}

func within(ctx context.Context, view *View) context.Context {
	return context.WithValue(ctx, viewKey{}, view)
}
