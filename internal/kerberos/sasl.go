package kerberos

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"icebroker/internal/settings"
)

// Step sends one message of a SASL negotiation and returns the server's answer.
type Step func(message []byte) ([]byte, error)

// Negotiate runs SASL's GSSAPI mechanism (RFC 4752) with mutual authentication, and takes the strongest protection
// that the server offers. It returns nil if later messages travel as they are.
func (i *Identity) Negotiate(ctx context.Context, step Step) (*Layer, error) {
	issued := i.serviceTicket(ctx)
	if issued.err != nil {
		return nil, issued.err
	}
	layer, err := establish(issued, step)
	if err != nil {
		i.Forget() // the service's key may have changed since the ticket was issued
		return nil, err
	}
	return chooseProtection(layer, i.settings.Protection, step)
}

// establish proves each side to the other (RFC 4121, section 4.1).
func establish(issued serviceTicket, step Step) (*Layer, error) {
	authenticator, err := newAuthenticator(issued)
	if err != nil {
		return nil, err
	}
	request, err := initialToken(issued, authenticator)
	if err != nil {
		return nil, err
	}
	answer, err := step(request)
	if err != nil {
		return nil, err
	}
	reply, err := openReply(answer, issued.key)
	if err != nil {
		return nil, fmt.Errorf("the server did not prove its identity: %w", err)
	}
	if reply.CTime.Unix() != authenticator.CTime.Unix() || reply.Cusec != authenticator.Cusec {
		return nil, errors.New("the server answered another request than ours")
	}
	return newLayer(authenticator, reply)
}

func newAuthenticator(issued serviceTicket) (types.Authenticator, error) {
	const wanted = gssapi.ContextFlagMutual | gssapi.ContextFlagReplay | gssapi.ContextFlagSequence |
		gssapi.ContextFlagConf | gssapi.ContextFlagInteg
	authenticator, err := types.NewAuthenticator(issued.realm, issued.name)
	if err != nil {
		return authenticator, err
	}
	checksum := make([]byte, 24) // the length of the channel bindings, 16 empty bytes for them, and the flags
	binary.LittleEndian.PutUint32(checksum, 16)
	binary.LittleEndian.PutUint32(checksum[20:], wanted)
	authenticator.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: checksum}
	err = authenticator.GenerateSeqNumberAndSubKey(issued.key.KeyType, len(issued.key.KeyValue))
	return authenticator, err
}

func initialToken(issued serviceTicket, authenticator types.Authenticator) ([]byte, error) {
	request, err := messages.NewAPReq(issued.ticket, issued.key, authenticator)
	if err != nil {
		return nil, err
	}
	types.SetFlag(&request.APOptions, flags.APOptionMutualRequired)
	body, err := request.Marshal()
	if err != nil {
		return nil, err
	}
	mechanism, err := asn1.Marshal(gssapi.OIDKRB5.OID())
	return asn1tools.AddASNAppTag(slices.Concat(mechanism, []byte{1, 0}, body), 0), err
}

func openReply(answer []byte, key types.EncryptionKey) (reply messages.EncAPRepPart, err error) {
	var token spnego.KRB5Token
	if err := token.Unmarshal(answer); err != nil {
		return reply, err
	}
	if token.IsKRBError() {
		return reply, token.KRBError
	}
	if len(token.APRep.EncPart.Cipher) < shortestCiphertext {
		return reply, errMalformed
	}
	plain, err := crypto.DecryptEncPart(token.APRep.EncPart, key, keyusage.AP_REP_ENCPART)
	if err != nil {
		return reply, err
	}
	err = reply.Unmarshal(plain)
	return reply, err
}

// chooseProtection answers the server's offer, whose first byte has one bit for each of settings.Protections.
func chooseProtection(layer *Layer, least string, step Step) (*Layer, error) {
	wrapped, err := step(nil)
	if err != nil {
		return nil, err
	}
	offer, err := layer.Unwrap(wrapped)
	if err != nil {
		return nil, err
	}
	if len(offer) != 4 || offer[0]&0b111 == 0 {
		return nil, errors.New("the server offered no known protection")
	}
	level := bits.Len8(offer[0]&0b111) - 1
	if level < slices.Index(settings.Protections, least) {
		return nil, fmt.Errorf("the server offers at most %s, and the connection's protection is %s", settings.Protections[level], least)
	}
	choice := []byte{1 << level, 0xff, 0xff, 0xff} // and the largest message that we take
	if level == 0 {
		clear(choice[1:])
	}
	if wrapped, err = layer.Wrap(choice); err != nil {
		return nil, err
	}
	if _, err := step(wrapped); err != nil || level == 0 {
		return nil, err
	}
	layer.sealed = settings.Protections[level] == settings.ProtectionPrivacy
	return layer, nil
}
