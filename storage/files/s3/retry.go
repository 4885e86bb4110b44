package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

const (
	// maxAttempts bounds the tries in a row that get nothing, and maxStalls those of
	// them that wait for it.
	maxAttempts = 9
	maxStalls   = 2
	// maxRequests is the most that a System has in flight.
	maxRequests = 64
)

type timing struct {
	// The pause before a retry doubles from firstPause up to lastPause.
	firstPause, lastPause time.Duration
	// stall is how long a request may go without a byte, and assembly how long the
	// store may take to copy an object, to join its parts or to find the next key.
	stall, assembly time.Duration
}

var usualTiming = timing{firstPause: 10 * time.Millisecond, lastPause: time.Second, stall: 20 * time.Second, assembly: 15 * time.Minute}

var errStalled = errors.New("the store stopped answering")

// An attempt is one try at a request. Its context ends if the request stalls.
type attempt struct {
	*client
	ctx        context.Context
	watchdog   *time.Timer
	stall      time.Duration
	progressed atomic.Bool
}

// allow gives the attempt d from now.
func (a *attempt) allow(d time.Duration) { a.watchdog.Reset(d) }

// progress says that something has come that a retry need not ask for again.
func (a *attempt) progress() {
	a.progressed.Store(true)
	a.allow(a.stall)
}

// retry makes a request that is safe to repeat, until it succeeds or cannot.
func (s *System) retry(ctx context.Context, bucket string, request func(*attempt) error) error {
	meter := files.MeterOf(ctx)
	for failures, stalls, followed := 0, 0, false; ; meter.Retries.Add(1) {
		meter.Requests.Add(1)
		used := s.clientOf(bucket)
		progressed, err := s.try(ctx, used, request)
		if !followed && s.follow(bucket, used, err) {
			followed = true
			continue
		}
		if err == nil || !isTransient(err) || ctx.Err() != nil {
			return err
		}
		if progressed {
			failures, stalls = 0, 0
		}
		if errors.Is(err, errStalled) {
			stalls++
		}
		if failures++; failures == maxAttempts || stalls == maxStalls {
			return err
		}
		pause := sleep.Backoff{First: s.timing.firstPause, Longest: s.timing.lastPause}.Pause(failures - 1)
		if !sleep.For(ctx, pause/2+rand.N(pause/2+1)) {
			return context.Cause(ctx)
		}
	}
}

func (s *System) try(ctx context.Context, by *client, request func(*attempt) error) (progressed bool, err error) {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a := &attempt{client: by, ctx: ctx, stall: s.timing.stall, watchdog: time.AfterFunc(s.timing.stall, func() { cancel(errStalled) })}
	defer a.watchdog.Stop()
	if err = request(a); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return a.progressed.Load(), err
}

func replyOf(err error) minio.ErrorResponse {
	reply, _ := errors.AsType[minio.ErrorResponse](err)
	return reply
}

func statusOf(err error) int { return replyOf(err).StatusCode }

func isMissingKey(err error) bool { return replyOf(err).Code == minio.NoSuchKey }

// passingCodes come with status 400, though the request was sound when it was sent.
var passingCodes = []string{"RequestTimeout", "BadDigest", "IncompleteBody", "Throttling", "ThrottlingException", "RequestLimitExceeded", "RequestThrottled"}

func isTransient(err error) bool {
	_, explained := errors.AsType[*sqlerr.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if explained || untrusted || errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, errLinkLocal) {
		return false
	}
	switch reply := replyOf(err); reply.StatusCode {
	case 0, http.StatusOK, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true // with 0 the connection failed, and with 200 the store did after it had begun to answer
	case http.StatusNotImplemented:
		return false
	default:
		return reply.StatusCode >= http.StatusInternalServerError || slices.Contains(passingCodes, reply.Code)
	}
}

// explain gives an error its SQLSTATE, its location and its cause. It passes nil through.
// What the store said is quoted without the credentials, and is not wrapped.
func (s *System) explain(ctx context.Context, action, path string, err error) error {
	_, explained := errors.AsType[*sqlerr.Error](err)
	_, isErrno := err.(syscall.Errno) //nolint:errorlint // one that is wrapped is the network's
	switch {
	case err == nil || explained:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isErrno || errors.Is(err, fs.ErrNotExist):
		return files.Failure(action, path, err)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	code, cause, hint := sqlerr.IOError, fmt.Sprintf("no usable answer from %s: %v", s.endpoint, err), "Check the endpoint."
	switch reply := replyOf(err); {
	case reply.Code == minio.NoSuchBucket:
		code, cause, hint = sqlerr.UndefinedFile, fmt.Sprintf("the bucket does not exist at %s", s.endpoint), ""
	case reply.StatusCode == http.StatusForbidden || reply.StatusCode == http.StatusUnauthorized:
		code, cause = sqlerr.InsufficientPrivilege, fmt.Sprintf("access denied by %s (%s: %s)", s.endpoint, reply.Code, reply.Message)
		hint = "Check the credentials for this location, in the environment or in the file of --locations."
	case reply.StatusCode != 0:
		cause, hint = fmt.Sprintf("%s answered %d (%s: %s)", s.endpoint, reply.StatusCode, reply.Code, reply.Message), ""
		if reply.Region != "" {
			hint = "The bucket's region is " + s.redact(reply.Region) + "."
		}
	}
	failure := sqlerr.New(code, "could not %s %q: %s", action, path, s.redact(cause))
	failure.Hint = hint
	return failure
}

func (s *System) redact(text string) string {
	s.secret.Lock()
	defer s.secret.Unlock()
	return files.Redact(text, files.Secret(s.secret.SessionToken), files.Secret(s.secret.SecretAccessKey), files.Secret(s.secret.AccessKeyID))
}
