package documents

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/readmodel/search"
)

// CardID returns the id of a card's document. A card's own id is unique only on its board.
func CardID(boardID, cardID string) string { return boardID + "/" + cardID }

// CardStatus joins two flags into one indexed value, so that a query reads only the cards that
// it wants. Archived is true if the card or its list is.
func CardStatus(archived, done bool) string {
	status := "open"
	if done {
		status = "done"
	}
	if archived {
		status += ",archived"
	}
	return status
}

// FieldKey returns the short key by which cards with a value of a custom field are found.
// With no value, it is the key of every card that fills the field in.
func FieldKey(fieldID string, value *boardlogv1.FieldValue) string {
	switch value := value.GetValue().(type) {
	case *boardlogv1.FieldValue_Text:
		digest := sha256.Sum256([]byte(search.Fold(value.Text)))
		return fieldID + " text " + hex.EncodeToString(digest[:12])
	case *boardlogv1.FieldValue_Number:
		// Adding zero turns a negative zero into a plain one.
		return fieldID + " number " + strconv.FormatFloat(value.Number+0, 'g', -1, 64)
	case *boardlogv1.FieldValue_Date:
		return fieldID + " date " + strconv.FormatInt(value.Date.AsTime().UnixMilli(), 10)
	case *boardlogv1.FieldValue_Checked:
		return fieldID + " checked " + strconv.FormatBool(value.Checked)
	case *boardlogv1.FieldValue_OptionId:
		return fieldID + " option " + value.OptionId
	}
	return fieldID
}
