package remote

import (
	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// RefusalOf is [api.RefusalOf].
func RefusalOf(err error) *boardlogv1.Refusal { return api.RefusalOf(err) }

// IsID is [api.ValidID].
func IsID(text string) bool { return api.ValidID(text) }
