//go:build unix

package ops

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// A browser is one tab of headless Chromium, driven over the DevTools protocol's pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	session  string
	lastID   int
	// complaints are the page's exceptions and breaches of its content policy, and
	// requested the addresses that it asked for.
	complaints, requested []string
}

type object = map[string]any

// openBrowser returns a browser that resolves no name but *.test, which is loopback.
func openBrowser(t *testing.T) *browser {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--hide-scrollbars", "--remote-debugging-pipe",
		"--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	profile := must(os.MkdirTemp("", "quern-chromium-"))
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	theirInput, commands, err := os.Pipe()
	check(t, err)
	replies, theirOutput, err := os.Pipe()
	check(t, err)
	cmd := exec.Command(cmp.Or(os.Getenv("CHROMIUM"), "chromium"), append(args, "--user-data-dir="+profile)...)
	cmd.ExtraFiles = []*os.File{theirInput, theirOutput}
	check(t, cmd.Start())
	theirInput.Close()
	theirOutput.Close()
	t.Cleanup(func() {
		commands.Close() // which ends Chromium
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		replies.Close()
		_ = os.RemoveAll(profile) // its helpers may still be writing there
	})

	b := &browser{t: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	tab := b.call("Target.createTarget", object{"url": "about:blank"})
	b.session = b.call("Target.attachToTarget", object{"targetId": tab["targetId"], "flatten": true})["sessionId"].(string)
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.call(domain+".enable", nil)
	}
	b.call("Emulation.setDeviceMetricsOverride", object{"width": 1280, "height": 900, "deviceScaleFactor": 1, "mobile": false})
	return b
}

func (b *browser) call(method string, params object) object {
	b.t.Helper()
	b.lastID++
	request := object{"id": b.lastID, "method": method}
	if params != nil {
		request["params"] = params
	}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	_, err := b.commands.Write(append(must(json.Marshal(request)), 0))
	check(b.t, err)
	check(b.t, b.replies.SetReadDeadline(time.Now().Add(patience)))
	for {
		text, err := b.reader.ReadBytes(0)
		check(b.t, err)
		var message struct {
			ID                    int
			Method                string
			Params, Result, Error object
		}
		check(b.t, json.Unmarshal(text[:len(text)-1], &message))
		switch {
		case message.ID == b.lastID && message.Error != nil:
			return object{"error": message.Error}
		case message.ID == b.lastID:
			return message.Result
		case message.Method == "Network.requestWillBeSent":
			b.requested = append(b.requested, message.Params["request"].(object)["url"].(string))
		case message.Method == "Runtime.exceptionThrown", message.Method == "Log.entryAdded" && message.Params["entry"].(object)["source"] == "security":
			b.complaints = append(b.complaints, string(text))
		}
	}
}

// eval returns the value of a JavaScript expression as text, or why it has none.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	reply := b.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true, "awaitPromise": true})
	if result, ok := reply["result"].(object); ok && reply["exceptionDetails"] == nil {
		return fmt.Sprint(result["value"])
	}
	return fmt.Sprint(reply) // such as while a page is being replaced
}

func (b *browser) visit(url string) { b.call("Page.navigate", object{"url": url}) }

func (b *browser) await(expression, want string) {
	b.t.Helper()
	var got string
	defer func() {
		if got != want {
			b.t.Logf("it is %q, on this page:\n%s\n%s", got, b.eval("document.body.innerText"), strings.Join(b.complaints, "\n"))
		}
	}()
	eventually(b.t, expression+" is "+want, func() bool {
		got = b.eval(expression)
		return got == want
	})
}

func (b *browser) awaitCount(selector string, n int) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelectorAll(%q).length", selector), fmt.Sprint(n))
}

func (b *browser) awaitText(selector, part string) {
	b.t.Helper()
	b.await(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))", selector, part), "true")
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("(document.querySelector(%q).click(), true)", selector), "true")
}

// fill replaces the text of a field, as typing would.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("(e => (e.focus(), e.select(), true))(document.querySelector(%q))", selector), "true")
	b.call("Input.insertText", object{"text": text})
}
