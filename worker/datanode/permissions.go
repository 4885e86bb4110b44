package datanode

import (
	"context"

	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/rpc"
)

// statusCacheNotCleared is IoTDB's CLEAR_PERMISSION_CACHE_ERROR.
const statusCacheNotCleared = 812

// invalidatePermissionCache passes the names on. A worker knows no users, and grants are
// read afresh for each statement, so all that is remembered is the coordinator's tokens.
func (n *node) invalidatePermissionCache(ctx context.Context, request *idl.TInvalidatePermissionCacheReq) (rpc.Message, error) {
	coordinator, _ := n.coordinators.current()
	for _, role := range []string{request.Username, request.RoleName} {
		if role == "" || coordinator == nil {
			continue
		}
		if err := coordinator.ForgetLogins(ctx, role); err != nil {
			return statusOf(statusCacheNotCleared, "%v", err), nil
		}
	}
	return success(), nil
}
