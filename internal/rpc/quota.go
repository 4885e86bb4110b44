package rpc

import "github.com/querndb/quern/internal/quota"

// quotaStatuses are IoTDB's codes for a request that a quota refuses.
var quotaStatuses = map[quota.Kind]int32{
	quota.Disk: 1700, quota.Tables: 1700, quota.Series: 1700,
	quota.Requests: 1701, quota.RequestBytes: 1702, quota.Reads: 1703, quota.Writes: 1704,
	quota.WriteBytes: 1705, quota.ReadBytes: 1706, quota.Memory: 1707,
}

// statusFor returns code, unless err is from a quota, which has a code of its own in every call.
func statusFor(code int32, err error) int32 {
	if own, found := quotaStatuses[quota.Of(err)]; found {
		return own
	}
	return code
}
