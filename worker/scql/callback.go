package scql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/sleep"
)

const (
	reportTimeout  = 5 * time.Second
	reportAttempts = 4
)

var reportBackoff = sleep.Backoff{First: 100 * time.Millisecond, Longest: time.Second}

// reporter posts to the very address that was allowed: it follows no redirect and uses no proxy.
var reporter = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func parseCallback(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return nil, errors.New("a callback must be an http or https URL with no user name")
	}
	if clean := path.Clean("/" + u.Path); clean != "/"+strings.Trim(u.Path, "/") || strings.ContainsAny(u.Path, `\;`) {
		return nil, errors.New("a callback's path must be plain, with no dots or empty parts")
	}
	return u, nil
}

// allowCallback checks that a URL is at or under one of the party's.
func (p *Party) allowCallback(text string) error {
	u, err := parseCallback(text)
	if err != nil {
		return err
	}
	covers := func(allowed *url.URL) bool {
		return allowed.Scheme == u.Scheme && strings.EqualFold(allowed.Host, u.Host) &&
			strings.HasPrefix(u.Path+"/", strings.TrimSuffix(allowed.Path, "/")+"/")
	}
	if !slices.ContainsFunc(p.callbacks, covers) {
		return fmt.Errorf(`%s://%s%s is not among the "callbacks" of this party`, u.Scheme, u.Host, u.Path)
	}
	return nil
}

// report posts the end of a job, trying again if it is not taken.
func report(ctx context.Context, to string, end *pb.RunExecutionPlanResponse) error {
	body, err := protojson.MarshalOptions{UseProtoNames: true, UseEnumNumbers: true}.Marshal(&pb.ReportRequest{
		Status: end.Status, OutColumns: end.OutColumns, JobId: end.JobId, PartyCode: end.PartyCode, NumRowsAffected: end.NumRowsAffected,
	})
	if err != nil {
		return err
	}
	for attempt := 0; ; attempt++ {
		if err = post(ctx, to, body); err == nil || attempt+1 == reportAttempts {
			return err
		}
		if !sleep.For(ctx, reportBackoff.Pause(attempt)) {
			return err
		}
	}
}

func post(ctx context.Context, to string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := reporter.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the URL, whose query may hold a token
	}
	if response.StatusCode/100 != 2 {
		err = fmt.Errorf("the callback answered %d", response.StatusCode)
	}
	return errors.Join(err, response.Body.Close())
}
