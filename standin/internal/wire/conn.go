// Package wire is the server side of the MySQL text protocol. It stands in for
// the SQL engine's own server, which cannot end a result with an error packet
// and cancels a query when its socket closes. Doris does the opposite in both.
package wire

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha1"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/roster/roster/standin/internal/value"
)

const (
	maxPayload = 1<<24 - 1
	utf8mb4    = 45
	autocommit = 2
	// Long passwords, protocol 4.1, secure connection, plugin auth.
	capabilities = 0x1 | 0x200 | 0x8000 | 0x80000

	commandQuit    = 0x01
	commandQuery   = 0x03
	commandPing    = 0x0e
	typeLongLong   = 0x08
	typeVarString  = 0xfd
	errAccess      = 1045
	errUnknownVerb = 1047
	errGeneral     = 1105
)

// Column is a column of a result.
type Column struct {
	Name    string
	Integer bool
}

// Reply is the answer to a statement.
type Reply struct {
	Columns  []Column
	Rows     [][]byte // from EncodeRow
	Affected int
	Info     string
	Err      error // sent after the rows, if there are columns
	HangUp   bool  // close the connection and send nothing
}

// Conn is one client's connection.
type Conn struct {
	stream   *bufio.ReadWriter
	sequence byte
}

// Accept greets a client and checks its password.
func Accept(socket net.Conn, id uint32, user, password string) (*Conn, error) {
	c := &Conn{stream: bufio.NewReadWriter(bufio.NewReader(socket), bufio.NewWriterSize(socket, 32<<10))}
	salt := rand.Text()[:20]
	greeting := binary.LittleEndian.AppendUint32([]byte("\x0a5.7.99\x00"), id)
	greeting = append(greeting, salt[:8]+"\x00"...)
	greeting = append(greeting, capabilities&0xff, capabilities>>8&0xff, utf8mb4, autocommit, 0, capabilities>>16, 0, 21)
	greeting = append(greeting, make([]byte, 10)...)
	c.write(append(greeting, salt[8:]+"\x00mysql_native_password\x00"...))
	login, err := c.exchange()
	if err != nil {
		return nil, err
	}
	name, rest, _ := bytes.Cut(login[min(32, len(login)):], []byte{0})
	if len(rest) == 0 || len(rest) <= int(rest[0]) {
		return nil, errors.New("malformed login")
	}
	if proof := rest[1 : 1+int(rest[0])]; string(name) != user || !bytes.Equal(proof, scramble(salt, password)) {
		denied := fmt.Errorf("Access denied for user '%s@127.0.0.1' (using password: YES)", name) //nolint:staticcheck // Doris's words
		c.writeError(errAccess, "28000", denied)
		return nil, errors.Join(denied, c.stream.Flush())
	}
	c.writeReply(Reply{})
	return c, nil
}

// scramble is the proof of mysql_native_password.
func scramble(salt, password string) []byte {
	if password == "" {
		return nil
	}
	once := sha1.Sum([]byte(password))
	twice := sha1.Sum(once[:])
	mask := sha1.Sum(append([]byte(salt), twice[:]...))
	subtle.XORBytes(once[:], once[:], mask[:])
	return once[:]
}

// Serve answers statements until the client leaves or a reply hangs up.
func (c *Conn) Serve(execute func(statement string) Reply) {
	for {
		command, err := c.exchange()
		if err != nil || len(command) == 0 {
			return
		}
		switch command[0] {
		case commandQuit:
			return
		case commandPing:
			c.writeReply(Reply{})
		case commandQuery:
			reply := execute(string(command[1:]))
			if reply.HangUp {
				return
			}
			c.writeReply(reply)
		default:
			c.writeError(errUnknownVerb, "08S01", fmt.Errorf("unsupported command %d: the stand-in takes no prepared statements", command[0]))
		}
	}
}

// exchange sends what is written and reads the client's next message.
func (c *Conn) exchange() (message []byte, err error) {
	if err := c.stream.Flush(); err != nil {
		return nil, err
	}
	for size := maxPayload; size == maxPayload; {
		var header [4]byte
		if _, err := io.ReadFull(c.stream, header[:]); err != nil {
			return nil, err
		}
		size, c.sequence = int(binary.LittleEndian.Uint32(header[:])&maxPayload), header[3]+1
		message = append(message, make([]byte, size)...)
		if _, err := io.ReadFull(c.stream, message[len(message)-size:]); err != nil {
			return nil, err
		}
	}
	return message, nil
}

// write buffers a message. The buffer keeps an error for the next flush.
func (c *Conn) write(message []byte) {
	for size := maxPayload; size == maxPayload; message = message[size:] {
		size = min(len(message), maxPayload)
		_, _ = c.stream.Write(append(c.stream.AvailableBuffer(), byte(size), byte(size>>8), byte(size>>16), c.sequence))
		_, _ = c.stream.Write(message[:size])
		c.sequence++
	}
}

func (c *Conn) writeError(code uint16, state string, err error) {
	c.write(append(binary.LittleEndian.AppendUint16([]byte{0xff}, code), "#"+state+err.Error()...))
}

func (c *Conn) writeReply(reply Reply) {
	endOfList := []byte{0xfe, 0, 0, autocommit, 0}
	if len(reply.Columns) > 0 {
		c.write(appendLength(nil, len(reply.Columns)))
		for _, column := range reply.Columns {
			c.write(column.definition())
		}
		c.write(endOfList)
		for _, row := range reply.Rows {
			c.write(row)
		}
	}
	switch {
	case reply.Err != nil:
		c.writeError(errGeneral, "HY000", reply.Err)
	case len(reply.Columns) > 0:
		c.write(endOfList)
	default:
		c.write(appendString(append(appendLength([]byte{0}, reply.Affected), 0, autocommit, 0, 0, 0), reply.Info))
	}
}

func (c Column) definition() (out []byte) {
	for _, part := range []string{"def", "", "", "", c.Name, c.Name} {
		out = appendString(out, part)
	}
	columnType := byte(typeVarString)
	if c.Integer {
		columnType = typeLongLong
	}
	return append(out, 0x0c, utf8mb4, 0, 255, 0, 0, 0, columnType, 0, 0, 0, 0, 0)
}

// EncodeRow returns a row of a result as it is sent.
func EncodeRow(values []any) (out []byte) {
	for _, v := range values {
		if v == nil {
			out = append(out, 0xfb)
		} else {
			out = appendString(out, value.Text(v))
		}
	}
	return out
}

func appendString(out []byte, s string) []byte { return append(appendLength(out, len(s)), s...) }

func appendLength(out []byte, n int) []byte {
	switch {
	case n < 0xfb:
		return append(out, byte(n))
	case n < 1<<16:
		return append(out, 0xfc, byte(n), byte(n>>8))
	case n < 1<<24:
		return append(out, 0xfd, byte(n), byte(n>>8), byte(n>>16))
	}
	return binary.LittleEndian.AppendUint64(append(out, 0xfe), uint64(n))
}
