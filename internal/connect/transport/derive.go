package transport

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha1" // the default of RFC 8018
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"
	"unicode/utf16"

	"golang.org/x/crypto/scrypt"
)

// The key derivation functions, from RFC 8018 and RFC 7914.
const (
	oidPBKDF2 = "1.2.840.113549.1.5.12"
	oidScrypt = "1.3.6.1.4.1.11591.4.11"
)

// These keep a damaged file from taking minutes or gigabytes.
const (
	maxKeyIterations = 2_000_000
	maxScryptMemory  = 32 << 20 // as in OpenSSL
	maxScryptPasses  = 16
)

var keyHashes = map[string]func() hash.Hash{
	"":                    sha1.New,
	"1.2.840.113549.2.7":  sha1.New,
	"1.2.840.113549.2.8":  sha256.New224,
	"1.2.840.113549.2.9":  sha256.New,
	"1.2.840.113549.2.10": sha512.New384,
	"1.2.840.113549.2.11": sha512.New,
}

func deriveKey(derivation pkix.AlgorithmIdentifier, password string, size int) ([]byte, error) {
	switch derivation.Algorithm.String() {
	case oidPBKDF2:
		return derivePBKDF2(derivation.Parameters.FullBytes, password, size)
	case oidScrypt:
		return deriveScrypt(derivation.Parameters.FullBytes, password, size)
	}
	return nil, unsupportedKey(derivation.Algorithm)
}

func checkIterations(count int) error {
	if count < 1 {
		return errKeyDamaged
	}
	if count > maxKeyIterations {
		return fmt.Errorf("the key is encrypted with %d iterations, above the limit of %d", count, maxKeyIterations)
	}
	return nil
}

func derivePBKDF2(parameters []byte, password string, size int) ([]byte, error) {
	var params struct {
		Salt       []byte
		Iterations int
		KeySize    int                      `asn1:"optional"`
		Hash       pkix.AlgorithmIdentifier `asn1:"optional"`
	}
	if _, err := asn1.Unmarshal(parameters, &params); err != nil {
		return nil, errKeyDamaged
	}
	if err := checkIterations(params.Iterations); err != nil {
		return nil, err
	}
	newHash, ok := keyHashes[params.Hash.Algorithm.String()]
	if !ok {
		return nil, unsupportedKey(params.Hash.Algorithm)
	}
	return pbkdf2.Key(newHash, password, params.Salt, params.Iterations, size)
}

func deriveScrypt(parameters []byte, password string, size int) ([]byte, error) {
	var params struct {
		Salt                    []byte
		Cost, BlockSize, Passes int
	}
	if _, err := asn1.Unmarshal(parameters, &params); err != nil || min(params.Cost, params.BlockSize, params.Passes) < 1 {
		return nil, errKeyDamaged
	}
	if params.Passes > maxScryptPasses || max(params.Cost, params.Passes) > maxScryptMemory/128/params.BlockSize {
		return nil, errors.New("the key's scrypt parameters are above the limits of 32 MB and 16 passes")
	}
	return scrypt.Key([]byte(password), params.Salt, params.Cost, params.BlockSize, params.Passes, size)
}

// What derivePKCS12 is to make.
const (
	pkcs12Key = 1
	pkcs12IV  = 2
)

// derivePKCS12 is the function of RFC 7292, appendix B, with SHA-1. salt must
// not be empty.
func derivePKCS12(purpose byte, password string, salt []byte, iterations, size int) []byte {
	const width = sha1.BlockSize
	wholeBlocks := func(b []byte) []byte {
		n := (len(b) + width - 1) / width * width
		return bytes.Repeat(b, n/len(b)+1)[:n]
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	input := slices.Concat(wholeBlocks([]byte{purpose}), wholeBlocks(salt), wholeBlocks(wide))
	var out []byte
	for len(out) < size {
		sum := sha1.Sum(input)
		for range iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		out = append(out, sum[:]...)
		// Each block of salt and password, as a number, grows by the repeated sum plus one.
		for block := range slices.Chunk(input[width:], width) {
			carry := 1
			for i := width - 1; i >= 0; i-- {
				carry += int(block[i]) + int(sum[i%len(sum)])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return out[:size]
}
