package httpd

import (
	"crypto/tls"
	"net/http"

	"github.com/querndb/quern/internal/certs"
)

// AdmitByCertificate secures the port of a process that has no users, unless set is nil.
// Any client of the cluster's authority may read the metrics, and a node is an Admin.
func (c *Config) AdmitByCertificate(set *certs.Set) {
	if set == nil {
		return
	}
	c.TLS = set.Door()
	c.TLS.ClientAuth = tls.RequestClientCert // a probe has none
	log := c.Log
	c.Login = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			isNode, err := set.Identify(r.TLS.PeerCertificates)
			if err != nil {
				log.Warn("refused a request without a certificate of this cluster", "client", r.RemoteAddr, "cause", err)
				http.Error(w, "this needs a client certificate of the cluster", http.StatusForbidden)
				return
			}
			user := User{Name: r.TLS.PeerCertificates[0].Subject.CommonName, Admin: isNode}
			next.ServeHTTP(w, r.WithContext(WithUser(r.Context(), user)))
		})
	}
}
