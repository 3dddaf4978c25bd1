package metastore

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"icebroker/internal/kerberos"
)

// socket is one connection, used by one call at a time.
type socket struct {
	// tcp is what gets closed: closing a TLS connection can block.
	tcp    net.Conn
	out    io.Writer
	in     *bufio.Reader
	framed bool            // each message follows its length, as also after any SASL negotiation
	layer  *kerberos.Layer // protects each frame, or is nil
	frame  bytes.Reader    // what is unread of the last frame
}

func (s *socket) close() { _ = s.tcp.Close() }

// during closes the socket if talk fails or if ctx ends, which also interrupts talk.
func (s *socket) during(ctx context.Context, talk func() error) error {
	stop := context.AfterFunc(ctx, s.close)
	defer stop()
	err := talk()
	if err != nil {
		s.close()
	}
	return err
}

func (s *socket) roundTrip(ctx context.Context, call request) (answer reply, err error) {
	err = s.during(ctx, func() error {
		if err := s.send(call.encode()); err != nil {
			return err
		}
		answer, err = readReply(s, call.method)
		return err
	})
	return answer, err
}

func (s *socket) send(message []byte) (err error) {
	if s.layer != nil {
		if message, err = s.layer.Wrap(message); err != nil {
			return err
		}
	}
	if s.framed {
		message = appendFrame(nil, message)
	}
	_, err = s.out.Write(message)
	return err
}

// Read returns the bytes of replies, without their framing and protection.
func (s *socket) Read(into []byte) (int, error) {
	if !s.framed {
		return s.in.Read(into)
	}
	for s.frame.Len() == 0 {
		frame, err := s.readFrame(MaxReply)
		if err == nil && s.layer != nil {
			frame, err = s.layer.Unwrap(frame)
		}
		if err != nil {
			return 0, err
		}
		s.frame.Reset(frame)
	}
	return s.frame.Read(into)
}

func appendFrame(to, payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32(to, uint32(len(payload))), payload...)
}

func (s *socket) readFrame(limit uint32) ([]byte, error) {
	var size uint32
	if err := binary.Read(s.in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > limit {
		return nil, fmt.Errorf("a frame of %d bytes is past the limit of %d; check the connection's transport and auth", size, limit)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(s.in, frame)
	return frame, err
}

// The statuses of Thrift's SASL negotiation. The others are failures.
const (
	saslStart    = 1
	saslOK       = 2
	saslComplete = 5
)

// negotiate runs a SASL mechanism, which talks to the server through step.
func (s *socket) negotiate(mechanism string, run func(step kerberos.Step) error) error {
	const maxMessage = 1 << 20
	status, pending := byte(saslOK), appendFrame([]byte{saslStart}, []byte(mechanism))
	err := run(func(message []byte) (answer []byte, err error) {
		if _, err = s.out.Write(appendFrame(append(pending, saslOK), message)); err != nil {
			return nil, err
		}
		pending = nil
		if status, err = s.in.ReadByte(); err != nil {
			return nil, err
		}
		if answer, err = s.readFrame(maxMessage); err == nil && status != saslOK && status != saslComplete {
			err = fmt.Errorf("the metastore said %q", answer)
		}
		return answer, err
	})
	if err == nil && status != saslComplete {
		err = errors.New("the metastore wants more than the mechanism has")
	}
	if err != nil {
		return fmt.Errorf("%w with %s: %w", ErrSignIn, mechanism, err)
	}
	s.framed = true
	return nil
}
