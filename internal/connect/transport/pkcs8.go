package transport

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des" // "openssl req" encrypts keys with it by default
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
)

// The encryption schemes, from RFC 8018 and RFC 7292.
const (
	oidPBES2      = "1.2.840.113549.1.5.13"
	oidPKCS12DES3 = "1.2.840.113549.1.12.1.3"
)

var keyCiphers = map[string]struct {
	keySize int
	new     func(key []byte) (cipher.Block, error)
}{
	"2.16.840.1.101.3.4.1.2":  {16, aes.NewCipher},
	"2.16.840.1.101.3.4.1.22": {24, aes.NewCipher},
	"2.16.840.1.101.3.4.1.42": {32, aes.NewCipher},
	"1.2.840.113549.3.7":      {24, des.NewTripleDESCipher},
}

var errKeyDamaged = errors.New("the encrypted key is damaged")

func unsupportedKey(algorithm asn1.ObjectIdentifier) error {
	return fmt.Errorf("the key is encrypted with algorithm %s, which is not supported: convert it with \"openssl pkcs8 -topk8 -v2 aes-256-cbc\"", algorithm)
}

// decryptPKCS8 opens an EncryptedPrivateKeyInfo.
func decryptPKCS8(der []byte, password string) ([]byte, error) {
	var info struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil {
		return nil, errKeyDamaged
	}
	block, iv, err := keyCipher(info.Scheme, password)
	if err != nil {
		return nil, err
	}
	size := block.BlockSize()
	if len(iv) != size || len(info.Data) == 0 || len(info.Data)%size != 0 {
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

func keyCipher(scheme pkix.AlgorithmIdentifier, password string) (block cipher.Block, iv []byte, err error) {
	switch scheme.Algorithm.String() {
	case oidPBES2:
		return pbes2Cipher(scheme.Parameters.FullBytes, password)
	case oidPKCS12DES3:
		return pkcs12Cipher(scheme.Parameters.FullBytes, password)
	}
	return nil, nil, unsupportedKey(scheme.Algorithm)
}

func pbes2Cipher(parameters []byte, password string) (block cipher.Block, iv []byte, err error) {
	var scheme struct{ Derivation, Cipher pkix.AlgorithmIdentifier }
	if _, err := asn1.Unmarshal(parameters, &scheme); err != nil {
		return nil, nil, errKeyDamaged
	}
	kind, ok := keyCiphers[scheme.Cipher.Algorithm.String()]
	if !ok {
		return nil, nil, unsupportedKey(scheme.Cipher.Algorithm)
	}
	if _, err := asn1.Unmarshal(scheme.Cipher.Parameters.FullBytes, &iv); err != nil {
		return nil, nil, errKeyDamaged
	}
	key, err := deriveKey(scheme.Derivation, password, kind.keySize)
	if err != nil {
		return nil, nil, err
	}
	block, err = kind.new(key)
	return block, iv, err
}

func pkcs12Cipher(parameters []byte, password string) (block cipher.Block, iv []byte, err error) {
	var params struct {
		Salt       []byte
		Iterations int
	}
	if _, err := asn1.Unmarshal(parameters, &params); err != nil || len(params.Salt) == 0 {
		return nil, nil, errKeyDamaged
	}
	if err := checkIterations(params.Iterations); err != nil {
		return nil, nil, err
	}
	block, err = des.NewTripleDESCipher(derivePKCS12(pkcs12Key, password, params.Salt, params.Iterations, 24))
	return block, derivePKCS12(pkcs12IV, password, params.Salt, params.Iterations, des.BlockSize), err
}
