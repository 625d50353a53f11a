package wire

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

// ErrDecrypt marks data that is encrypted under another key, or was changed on its way.
var ErrDecrypt = errors.New("cannot decrypt")

const keyBytes, nonceBytes, tagBytes = 32, 12, 16

// Key is a key for AES-256-GCM. It may be used by several goroutines.
type Key struct {
	block cipher.Block
	gcm   cipher.AEAD
}

// ParseKey reads the base64 of 32 bytes. Its errors do not quote the text.
func ParseKey(text string) (*Key, error) {
	raw, err := decodeBase64(strings.TrimSpace(text))
	if err != nil {
		return nil, errors.New("the key is not base64")
	}
	if len(raw) != keyBytes {
		return nil, fmt.Errorf("the key has %d bytes, and must have %d", len(raw), keyBytes)
	}
	block, err := aes.NewCipher(raw)
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCM(block)
	return &Key{block: block, gcm: gcm}, err
}

// SealBatch appends to dst a fresh nonce and the encrypted blob.
func (k *Key) SealBatch(dst []byte, wal string, number int64, blob []byte) []byte {
	nonce := newNonce()
	return k.gcm.Seal(append(dst, nonce...), nonce, blob, batchLabel(wal, number))
}

// OpenBatch undoes SealBatch, overwriting sealed. A nil key opens nothing.
func (k *Key) OpenBatch(wal string, number int64, sealed []byte) ([]byte, error) {
	if len(sealed) < nonceBytes {
		return nil, fmt.Errorf("%w: the batch is cut short", ErrDecrypt)
	}
	return k.open(sealed[:nonceBytes], sealed[nonceBytes:], batchLabel(wal, number))
}

func (k *Key) open(nonce, sealed, label []byte) (plain []byte, err error) {
	if k == nil {
		return nil, fmt.Errorf("%w: the source has no secret_key", ErrDecrypt)
	}
	gcm := k.gcm
	if len(nonce) != nonceBytes {
		if gcm, err = cipher.NewGCMWithNonceSize(k.block, len(nonce)); err != nil {
			return nil, fmt.Errorf("iv: %w", err)
		}
	}
	if plain, err = gcm.Open(sealed[:0], nonce, sealed, label); err != nil {
		return nil, fmt.Errorf("%w: the sender's key is not the source's secret_key", ErrDecrypt)
	}
	return plain, nil
}

func batchLabel(wal string, number int64) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(number)), wal...)
}

func newNonce() []byte {
	nonce := make([]byte, nonceBytes)
	_, _ = rand.Read(nonce) // never fails
	return nonce
}

// decodeBase64 takes the standard alphabet with all of its padding or none.
func decodeBase64(text string) ([]byte, error) {
	if i := strings.IndexAny(text, "\r\n"); i >= 0 { // which the library would skip
		return nil, base64.CorruptInputError(i)
	}
	if strings.HasSuffix(text, "=") {
		return base64.StdEncoding.DecodeString(text)
	}
	return base64.RawStdEncoding.DecodeString(text)
}
