//go:build unix && manifests

package ops

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	strict "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// TestManifests reads the manifests as the API server would, and then runs their two
// containers' commands as processes: on loopback, with their volumes under a folder.
func TestManifests(t *testing.T) {
	var (
		coordinator, workers apps.StatefulSet
		config               core.ConfigMap
	)
	for document := range strings.SplitSeq(run(t, repository, nil, "kubectl", "kustomize", "deploy"), "\n---\n") {
		text := must(yaml.YAMLToJSONStrict([]byte(document)))
		var kind meta.TypeMeta
		check(t, json.Unmarshal(text, &kind))
		set := &coordinator
		if strings.Contains(document, "\n  name: quern-worker\n") {
			set = &workers
		}
		complaints, err := strict.UnmarshalStrict(text, map[string]any{
			"apps/v1 StatefulSet": set, "v1 ConfigMap": &config,
			"v1 Service": new(core.Service), "policy/v1 PodDisruptionBudget": new(policy.PodDisruptionBudget),
		}[kind.APIVersion+" "+kind.Kind])
		if err != nil || len(complaints) > 0 {
			t.Fatalf("%s: %v %v", kind.Kind, err, complaints)
		}
	}

	root := t.TempDir()
	local := func(text string) string {
		text = regexp.MustCompile(`0\.0\.0\.0:\d+`).ReplaceAllString(text, "127.0.0.1:0")
		return regexp.MustCompile(`(?m)(^|: )/`).ReplaceAllString(text, "${1}"+root+"/")
	}
	head, hand := coordinator.Spec.Template.Spec.Containers[0], workers.Spec.Template.Spec.Containers[0]
	for _, mount := range slices.Concat(head.VolumeMounts, hand.VolumeMounts) {
		check(t, os.MkdirAll(local(mount.MountPath), 0o700))
	}
	check(t, os.WriteFile(local("/etc/quern/quern.yaml"), []byte(local(config.Data["quern.yaml"])), 0o600))
	check(t, os.WriteFile(local("/run/quern/password/password"), []byte("a long test password\n"), 0o440))
	certs := local("/run/quern/certs")
	run(t, "", nil, binary, "certs", certs, "--host", "quern")
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(certs, "ca.crt"))))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities, ServerName: "quern"}}}

	var c, w addresses
	start := func(container core.Container, ready *addresses) {
		fromCluster := map[string]string{"QUERN_ADVERTISE": "127.0.0.1", "QUERN_THREADS": "1", "QUERN_COORDINATOR": c.Control}
		var env []string
		for _, variable := range container.Env {
			value, replaced := fromCluster[variable.Name]
			if !replaced {
				value = local(variable.Value)
			}
			env = append(env, variable.Name+"="+value)
		}
		serve(t, ready, env, container.Args...)
	}
	passes := func(probe *core.Probe, a addresses) bool {
		response := must(client.Get(strings.ToLower(string(probe.HTTPGet.Scheme)) + "://" + a.HTTP + probe.HTTPGet.Path))
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
	start(head, &c)
	if !passes(head.StartupProbe, c) || !passes(head.LivenessProbe, c) || passes(head.ReadinessProbe, c) {
		t.Error("a coordinator with no worker should be alive, and not ready")
	}
	start(hand, &w)
	eventually(t, "both are ready", func() bool {
		return passes(hand.LivenessProbe, w) && passes(hand.ReadinessProbe, w) && passes(head.ReadinessProbe, c)
	})
	got := run(t, "", []string{"QUERN_PASSWORD=a long test password"}, binary, "sql", "--connect", c.Flight,
		"--tls-ca", filepath.Join(certs, "ca.crt"), "--format=csv", "-c", "SELECT count(*) FROM system.workers")
	if got != "count\n1\n" {
		t.Errorf("the pool answered %q", got)
	}
}
