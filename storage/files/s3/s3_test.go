package s3

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/filestest"
	"github.com/querndb/quern/storage/files/s3/s3test"
)

func connect(t *testing.T, settings Settings) *System {
	s, err := New(settings)
	if err != nil {
		t.Fatal(err)
	}
	s.timing.firstPause, s.timing.lastPause = time.Microsecond, time.Millisecond
	return s
}

func TestBehaviour(t *testing.T) {
	store := s3test.New(t)
	filestest.Run(t, connect(t, Settings{}), store.Root)
}

func TestBehaviourWhileRequestsFail(t *testing.T) {
	store := s3test.New(t)
	store.Inject(s3test.Sometimes(0.1))
	if filestest.Run(t, connect(t, Settings{}), store.Root); store.Faults.Load() == 0 {
		t.Error("no request failed")
	}
}

func TestAListingGoesOnAfterAFailedPage(t *testing.T) {
	store := s3test.New(t)
	s := connect(t, Settings{Endpoint: store.Direct})
	const count = 1100
	err := files.Each(t.Context(), store.Root, count, func(i int) error {
		w, err := s.Create(t.Context(), fmt.Sprintf("%s/%04d%s", store.Root, i, []string{"", "/in"}[i%2]))
		return errors.Join(err, w.Close())
	})
	if err != nil {
		t.Fatal(err)
	}
	store.Inject(func(r *http.Request) s3test.Fault {
		if r.URL.Query().Has("continuation-token") {
			return s3test.CutShort
		}
		return s3test.Pass
	})
	listed, err := connect(t, Settings{}).List(t.Context(), store.Root)
	if len(listed) != count || err != nil || store.Faults.Load() == 0 {
		t.Errorf("listed %d after %d faults: %v", len(listed), store.Faults.Load(), err)
	}
}

func TestAFailedUploadLeavesNothing(t *testing.T) {
	store := s3test.New(t)
	s, path := connect(t, Settings{}), store.Root+"/f"
	isCompletion := func(r *http.Request) bool { return r.Method == http.MethodPost && r.URL.Query().Has("uploadId") }
	for name, fails := range map[string]func(*http.Request) bool{
		"last part":  func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "2" },
		"completion": isCompletion,
		"cancel":     func(*http.Request) bool { return false },
	} {
		store.Inject(func(r *http.Request) s3test.Fault {
			return map[bool]s3test.Fault{true: s3test.Unavailable}[fails(r)]
		})
		ctx, cancel := context.WithCancel(t.Context())
		w, _ := s.Create(ctx, path)
		if _, err := w.Write(make([]byte, firstPartBytes+1)); err != nil {
			t.Fatal(err)
		}
		if name == "cancel" {
			cancel()
		}
		closing := w.Close()
		cancel()
		uploads, _ := s.usual.ListMultipartUploads(t.Context(), s3test.Bucket, objectAt(path).key, "", "", "", 10)
		if _, err := s.Stat(t.Context(), path); closing == nil || !errors.Is(err, fs.ErrNotExist) || len(uploads.Uploads) > 0 {
			t.Errorf("%s: Close gave %v, Stat %v, and %d uploads remain", name, closing, err, len(uploads.Uploads))
		}
	}
	store.Inject(func(r *http.Request) s3test.Fault {
		return map[bool]s3test.Fault{true: s3test.DropReply}[isCompletion(r)]
	})
	data := filestest.Noise(firstPartBytes)
	if filestest.Put(t, s, path, data); !bytes.Equal(filestest.Get(t, s, path), data) {
		t.Error("a completion whose reply was lost wrote other bytes")
	}
}

func TestErrorsNameThePlaceAndTheCauseAndNoKey(t *testing.T) {
	store := s3test.New(t)
	check := func(s *System, path string, code sqlerr.Code, cause string) {
		t.Helper()
		_, err := s.Open(t.Context(), path)
		text := fmt.Sprintf("%+v", err)
		if sqlerr.CodeOf(err) != code || !strings.Contains(text, path) || !strings.Contains(text, cause) ||
			strings.Contains(text, s3test.AccessKey) || strings.Contains(text, s3test.SecretKey) {
			t.Errorf("want %s and %q, got %s: %s", code, cause, sqlerr.CodeOf(err), text)
		}
	}
	s, path := connect(t, Settings{}), store.Root+"/f"
	check(s, "s3://no-such-bucket/f", sqlerr.UndefinedFile, "bucket does not exist")
	if s3test.IsReal() {
		check(connect(t, Settings{AccessKey: s3test.AccessKey, SecretKey: "wrong"}), path, sqlerr.InsufficientPrivilege, "access denied")
	}
	check(connect(t, Settings{Endpoint: strings.Replace(store.Endpoint, "http:", "https:", 1)}), path, sqlerr.IOError, "HTTP response to HTTPS client")
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Welcome") }))
	defer web.Close()
	check(connect(t, Settings{Endpoint: web.URL}), path, sqlerr.IOError, web.URL)

	for fault, cause := range map[s3test.Fault]string{s3test.Unavailable: "503", s3test.DropRequest: store.Endpoint} {
		store.Inject(func(*http.Request) s3test.Fault { return fault })
		check(s, path, sqlerr.IOError, cause)
	}
	store.Inject(func(*http.Request) s3test.Fault { return s3test.Deny })
	check(s, path, sqlerr.InsufficientPrivilege, "access denied")
	store.Inject(func(r *http.Request) s3test.Fault {
		<-r.Context().Done()
		return s3test.DropRequest
	})
	impatient := connect(t, Settings{})
	impatient.timing.stall = 5 * time.Millisecond
	check(impatient, path, sqlerr.IOError, "stopped answering")

	store.Inject(nil)
	filestest.Put(t, s, path, nil)
}

func TestAStoreThatIgnoresTheRangeIsNotBelieved(t *testing.T) {
	s3test.New(t)
	careless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", `"v"`)
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		fmt.Fprint(w, "0123456789")
	}))
	defer careless.Close()
	file, _ := connect(t, Settings{Endpoint: careless.URL}).Reopen(t.Context(), files.Info{Path: "s3://bucket/f", Size: 10, Version: "v"})
	if _, err := file.ReadAt(make([]byte, 2), 5); err == nil || !strings.Contains(err.Error(), "range") {
		t.Errorf("got %v", err)
	}
}

func TestCredentialSources(t *testing.T) {
	store := s3test.New(t)
	var signature atomic.Value
	store.Inject(func(r *http.Request) s3test.Fault {
		signature.Store(r.Header.Get("Authorization"))
		return s3test.Deny
	})
	check := func(settings Settings, want string) {
		t.Helper()
		_, _ = connect(t, settings).List(t.Context(), store.Root)
		if got := signature.Swap("none").(string); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("want %q, got %q", want, got)
		}
	}
	check(Settings{}, "="+s3test.AccessKey+"/")
	check(Settings{AccessKey: "OWN", SecretKey: "s"}, "=OWN/")
	check(Settings{Anonymous: true}, "")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_ACCESS_KEY", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	t.Setenv("AWS_SECRET_KEY", "")
	t.Setenv("AWS_PROFILE", "")
	check(Settings{}, "")
	profiles := "[default]\naws_access_key_id=USUAL\naws_secret_access_key=s\n[other]\naws_access_key_id=OTHER\naws_secret_access_key=s\n"
	if err := os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte(profiles), 0o600); err != nil {
		t.Fatal(err)
	}
	check(Settings{}, "=USUAL/")
	check(Settings{Profile: "other"}, "=OTHER/")
}

func TestSettingsPrintNoKey(t *testing.T) {
	settings := Settings{AccessKey: "hidden", SecretKey: "hidden", SessionToken: "hidden"}
	encoded, _ := json.Marshal(settings)
	if text := fmt.Sprintf("%v %+v %#v %s %q", settings, settings, settings, encoded, settings.SecretKey); strings.Contains(text, "hidden") {
		t.Error(text)
	}
	if _, err := New(Settings{Endpoint: "http://me:hidden@127.0.0.1"}); err == nil || strings.Contains(err.Error(), "hidden") {
		t.Errorf("got %v", err)
	}
}
