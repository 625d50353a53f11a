package expr

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/table"
)

func cipherFunctions() []function {
	return []function{
		{names: "DES_ENCRYPT", params: "key string, s string", result: "string", nulls: true,
			help: "DES in CBC mode, as Base64, with the first 8 bytes of the key. DES is weak; it is here for data that already uses it.",
			build: func(c call) *Expr {
				return plain(table.String, map2(c.string(1), c.key(0, desKey), func(f *Frame, s string, key cipher.Block) string {
					return encrypt(f, key, []byte(desIV), nil, s)
				}))
			}},
		{names: "DES_DECRYPT", params: "key string, s string", result: "string", nulls: true,
			help: "The reverse of `DES_ENCRYPT`. Text that it cannot decrypt stays as it is.",
			build: func(c call) *Expr {
				return plain(table.String, map2(c.string(1), c.key(0, desKey), func(f *Frame, s string, key cipher.Block) string {
					if text, err := decrypt(f, key, desIV, s); err == nil {
						return text
					}
					return s
				}))
			}},
		{names: "AES_ENCRYPT", params: "x any, key string, iv string?", result: "string",
			help: "AES in CBC mode, as Base64. A key `base64:...` is raw, and any other is hashed. Without an iv of 16 bytes, a random one goes before the result.",
			build: func(c call) *Expr {
				c.volatile = true
				return plain(table.String, try3(c.site, c.textOf(c.args[0]), c.key(1, aesKey), c.iv(2), aesEncrypt))
			}},
		{names: "AES_DECRYPT", params: "s string, key string, iv string?", result: "string", help: "The reverse of `AES_ENCRYPT`.",
			build: func(c call) *Expr {
				return plain(table.String, try3(c.site, c.string(0), c.key(1, aesKey), c.iv(2), func(f *Frame, s string, key cipher.Block, iv string) (string, error) {
					return decrypt(f, key, iv, s)
				}))
			}},
	}
}

const desIV = "12345678"

var errUndecryptable = errors.New("the value was not encrypted with this key")

func (c call) key(i int, prepare func(string) (cipher.Block, error)) node[cipher.Block] {
	c.secret = true
	return prepared(c.site, c.string(i), c.args[i], prepare)
}

func desKey(key string) (cipher.Block, error) {
	if len(key) < des.BlockSize {
		return nil, errors.New("the key is shorter than 8 bytes")
	}
	return des.NewCipher([]byte(key[:des.BlockSize]))
}

func aesKey(key string) (cipher.Block, error) {
	encoded, isRaw := strings.CutPrefix(key, "base64:")
	if !isRaw {
		sum := sha256.Sum256([]byte(key))
		return aes.NewCipher(sum[:16])
	}
	raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	if err != nil || len(raw) != 16 && len(raw) != 24 && len(raw) != 32 {
		return nil, errors.New("the key is not 16, 24 or 32 bytes in Base64")
	}
	return aes.NewCipher(raw)
}

// iv prepares an argument that holds one. It is empty if absent.
func (c call) iv(i int) node[string] {
	return prepared(c.site, orElse(c.string(i), ""), c.arg(i), func(iv string) (string, error) {
		if iv != "" && len(iv) != aes.BlockSize {
			return "", errors.New("the iv is not 16 bytes")
		}
		return iv, nil
	})
}

func aesEncrypt(f *Frame, s string, key cipher.Block, iv string) (string, error) {
	if iv != "" {
		return encrypt(f, key, bytesOf(iv), nil, s), nil
	}
	random := make([]byte, aes.BlockSize)
	_, err := rand.Read(random)
	return encrypt(f, key, random, random, s), err
}

// encrypt pads s as PKCS #5 says, and returns the prefix and the ciphertext in Base64.
func encrypt(f *Frame, key cipher.Block, iv, prefix []byte, s string) string {
	padding := key.BlockSize() - len(s)%key.BlockSize()
	raw := append(append(f.room(), prefix...), s...)
	for range padding {
		raw = append(raw, byte(padding))
	}
	cipher.NewCBCEncrypter(key, iv).CryptBlocks(raw[len(prefix):], raw[len(prefix):])
	f.keep(raw)
	return f.keep(base64.StdEncoding.AppendEncode(f.room(), raw))
}

// decrypt takes the iv from the front of the ciphertext if none is given.
func decrypt(f *Frame, key cipher.Block, iv, s string) (string, error) {
	raw, err := decodeBase64(f, s)
	size := key.BlockSize()
	if iv == "" && len(raw) >= size {
		iv, raw = raw[:size], raw[size:]
	}
	if err != nil || raw == "" || iv == "" || len(raw)%size != 0 {
		return "", errUndecryptable
	}
	text := append(f.room(), raw...)
	cipher.NewCBCDecrypter(key, bytesOf(iv)).CryptBlocks(text, text)
	last := text[len(text)-1:]
	end := len(text) - int(last[0])
	if last[0] == 0 || int(last[0]) > size || bytes.Count(text[end:], last) != int(last[0]) || !utf8.Valid(text[:end]) {
		return "", errUndecryptable
	}
	return f.keep(text[:end]), nil
}
