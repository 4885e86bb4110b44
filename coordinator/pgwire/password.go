package pgwire

import (
	"crypto/tls"
	"errors"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/internal/sqlerr"
)

// authenticate has the client prove its password by SCRAM, unless it needs none.
func (c *connection) authenticate(backend *pgproto3.Backend, name string) (user access.User, err error) {
	gate := c.server.coordinator.Gate()
	login := access.Login{Door: "postgres", Peer: c.socket.RemoteAddr().String(), User: name}
	if user, trusted := gate.Trusted(login); trusted {
		return user, nil
	}
	var endPoint []byte
	if _, secure := c.socket.(*tls.Conn); secure {
		endPoint = certs.EndPoint(c.server.config.TLS)
	}
	proof := gate.SCRAM(login, endPoint)

	c.send(&pgproto3.AuthenticationSASL{AuthMechanisms: proof.Mechanisms()})
	first, err := awaitAnswer[*pgproto3.SASLInitialResponse](c, backend, pgproto3.AuthTypeSASL)
	if err != nil {
		return user, err
	}
	challenge, err := proof.Challenge(first.AuthMechanism, first.Data)
	if err != nil {
		return user, err
	}
	c.send(&pgproto3.AuthenticationSASLContinue{Data: challenge})
	last, err := awaitAnswer[*pgproto3.SASLResponse](c, backend, pgproto3.AuthTypeSASLContinue)
	if err != nil {
		return user, err
	}
	user, signature, err := proof.Finish(last.Data)
	if err == nil {
		c.send(&pgproto3.AuthenticationSASLFinal{Data: signature})
	}
	return user, err
}

func awaitAnswer[M pgproto3.FrontendMessage](c *connection, backend *pgproto3.Backend, step uint32) (answer M, err error) {
	if err := errors.Join(c.flush(), backend.SetAuthType(step)); err != nil {
		return answer, err
	}
	message, err := backend.Receive()
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return answer, errGone // psql hangs up to ask its user for the password
	}
	answer, ok := message.(M)
	if !ok {
		return answer, sqlerr.New(sqlerr.ProtocolViolation, "expected a SASL response")
	}
	return answer, nil
}
