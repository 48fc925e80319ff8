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

// CardStatus combines the done and archived flags into one indexed value, so that a query reads only the cards that
// it wants. A card counts as archived if the card or its list is archived.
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

// FieldKey returns a short index key for finding the cards that have a given value in a custom field. If no value
// is given, the key finds every card that has any value in that field.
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
