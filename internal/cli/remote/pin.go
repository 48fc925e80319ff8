package remote

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"os"
)

// pinnedTo trusts only the server that holds a certificate in a file. The connection file gives
// the server's address, which its certificate need not name.
func pinnedTo(certificateFile string) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection is stricter.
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
