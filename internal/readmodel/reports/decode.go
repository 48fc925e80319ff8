package reports

import "go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

// ReadPage decodes the fields of a stored page that a report or an Addition needs. The result shares memory with
// the input, and a nil input gives the zero Page. It avoids bson.Unmarshal, which would take most of the time of a
// report that reads thousands of pages.
func ReadPage(stored []byte) (*Page, error) {
	page := new(Page)
	if stored == nil {
		return page, nil
	}
	criteria := page.criteria()
	intact := eachField(stored, func(name []byte, value bsoncore.Value) (ok bool) {
		switch string(name) {
		case "boardId":
			page.BoardID, ok = value.StringValueOK()
		case "seq":
			page.Seq, ok = value.AsInt64OK()
		case "days":
			_, page.Days, ok = value.BinaryOK()
		case "counts":
			_, page.Counts, ok = value.BinaryOK()
		case "steps":
			_, page.Steps, ok = value.BinaryOK()
		case "card":
			return page.Card.read(value)
		default:
			for by, field := range criterionFields {
				if string(name) == field {
					return criteria[by].read(value)
				}
			}
			return true
		}
		return ok
	})
	if !intact {
		return nil, errDamaged()
	}
	return page, nil
}

func (c *Criterion) read(stored bsoncore.Value) bool {
	document, ok := stored.DocumentOK()
	return ok && eachField(document, func(name []byte, value bsoncore.Value) (ok bool) {
		if string(name) == "values" {
			c.Values, ok = value.StringValueOK()
		} else {
			_, c.Cells, ok = value.BinaryOK()
		}
		return ok
	})
}

// eachField reports whether a document is well formed, and read accepted each of its fields.
func eachField(document []byte, read func(name []byte, value bsoncore.Value) bool) bool {
	_, rest, ok := bsoncore.ReadLength(document)
	for ok && len(rest) > 1 {
		var element bsoncore.Element
		element, rest, ok = bsoncore.ReadElement(rest)
		if ok {
			value, err := element.ValueErr()
			ok = err == nil && read(element.KeyBytes(), value)
		}
	}
	return ok
}
