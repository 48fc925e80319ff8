package auth

import (
	"strings"
	"testing"
)

func TestASecretOutsideItsAlphabetIsRefusedUnread(t *testing.T) {
	for last, wellFormed := range map[string]bool{"A": true, "7": true, "a": false, "8": false, ".": false} {
		if _, err := ParseToken("blt.usr_a." + strings.Repeat("A", 25) + last); (err == nil) != wellFormed {
			t.Errorf("a secret that ends in %q: %v", last, err)
		}
	}
}
