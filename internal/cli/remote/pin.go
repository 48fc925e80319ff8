package remote

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"os"
)

// pinnedTo returns a TLS configuration that accepts only a certificate found in certificateFile. It does not
// check the host name, because the address in the connection file may not appear in the certificate.
func pinnedTo(certificateFile string) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection below does a stricter check.
		VerifyConnection: func(state tls.ConnectionState) error {
			text, err := os.ReadFile(certificateFile)
			if err != nil {
				return err
			}
			for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
				if bytes.Equal(block.Bytes, state.PeerCertificates[0].Raw) {
					return nil
				}
			}
			return fmt.Errorf("the server's certificate is not the one in %s", certificateFile)
		},
	}
}
