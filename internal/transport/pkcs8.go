package transport

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des" // "openssl req" encrypts keys with it by default
	"crypto/pbkdf2"
	"crypto/sha1" // the default of RFC 8018
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"hash"
)

// Object identifiers from RFC 8018.
const (
	oidPBES2  = "1.2.840.113549.1.5.13"
	oidPBKDF2 = "1.2.840.113549.1.5.12"
)

var keyHashes = map[string]func() hash.Hash{
	"":                    sha1.New,
	"1.2.840.113549.2.7":  sha1.New,
	"1.2.840.113549.2.8":  sha256.New224,
	"1.2.840.113549.2.9":  sha256.New,
	"1.2.840.113549.2.10": sha512.New384,
	"1.2.840.113549.2.11": sha512.New,
}

var keyCiphers = map[string]struct {
	keySize int
	new     func(key []byte) (cipher.Block, error)
}{
	"2.16.840.1.101.3.4.1.2":  {16, aes.NewCipher},
	"2.16.840.1.101.3.4.1.22": {24, aes.NewCipher},
	"2.16.840.1.101.3.4.1.42": {32, aes.NewCipher},
	"1.2.840.113549.3.7":      {24, des.NewTripleDESCipher},
}

// maxKeyIterations keeps a damaged file from stalling a connection for minutes.
const maxKeyIterations = 2_000_000

var errKeyDamaged = errors.New("the encrypted key is damaged")

func unsupportedKey(algorithm asn1.ObjectIdentifier) error {
	return fmt.Errorf("the key is encrypted with algorithm %s, which is not supported: convert it with \"openssl pkcs8 -topk8 -v2 aes-256-cbc\"", algorithm)
}

// decryptPKCS8 opens an EncryptedPrivateKeyInfo that uses PBES2 with PBKDF2.
func decryptPKCS8(der []byte, password string) ([]byte, error) {
	var info struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil {
		return nil, errKeyDamaged
	}
	if info.Scheme.Algorithm.String() != oidPBES2 {
		return nil, unsupportedKey(info.Scheme.Algorithm)
	}
	var scheme struct{ Derivation, Cipher pkix.AlgorithmIdentifier }
	if _, err := asn1.Unmarshal(info.Scheme.Parameters.FullBytes, &scheme); err != nil {
		return nil, errKeyDamaged
	}
	kind, ok := keyCiphers[scheme.Cipher.Algorithm.String()]
	if !ok {
		return nil, unsupportedKey(scheme.Cipher.Algorithm)
	}
	key, err := deriveKey(scheme.Derivation, password, kind.keySize)
	if err != nil {
		return nil, err
	}
	block, err := kind.new(key)
	if err != nil {
		return nil, err
	}
	var iv []byte
	size := block.BlockSize()
	if _, err := asn1.Unmarshal(scheme.Cipher.Parameters.FullBytes, &iv); err != nil ||
		len(iv) != size || len(info.Data) == 0 || len(info.Data)%size != 0 {
		return nil, errKeyDamaged
	}
	plain := make([]byte, len(info.Data))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, info.Data)
	last := plain[len(plain)-1:]
	padding := int(last[0])
	if padding == 0 || padding > size || !bytes.HasSuffix(plain, bytes.Repeat(last, padding)) {
		return nil, errKeyPassword
	}
	return plain[:len(plain)-padding], nil
}

func deriveKey(derivation pkix.AlgorithmIdentifier, password string, size int) ([]byte, error) {
	if derivation.Algorithm.String() != oidPBKDF2 {
		return nil, unsupportedKey(derivation.Algorithm)
	}
	var params struct {
		Salt       []byte
		Iterations int
		KeySize    int                      `asn1:"optional"`
		Hash       pkix.AlgorithmIdentifier `asn1:"optional"`
	}
	if _, err := asn1.Unmarshal(derivation.Parameters.FullBytes, &params); err != nil || params.Iterations < 1 {
		return nil, errKeyDamaged
	}
	if params.Iterations > maxKeyIterations {
		return nil, fmt.Errorf("the key is encrypted with %d iterations, above the limit of %d", params.Iterations, maxKeyIterations)
	}
	newHash, ok := keyHashes[params.Hash.Algorithm.String()]
	if !ok {
		return nil, unsupportedKey(params.Hash.Algorithm)
	}
	return pbkdf2.Key(newHash, password, params.Salt, params.Iterations, size)
}
