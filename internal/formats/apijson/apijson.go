// Package apijson reads the API's messages from JSON that a person may have written. It accepts standard protobuf
// JSON, and also a day with no time wherever a date can be all-day: "due": "2027-03-01" means "dueDay": "2027-03-01".
// Any other text that is not a time gets an error that says what to write.
package apijson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

// maxDepth is deeper than any date lies in a valid request.
const maxDepth = 16

var (
	dayForm = regexp.MustCompile(`^([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})$`)
	// errMalformed ends the search for days. The caller then reports the error of the standard reader.
	errMalformed = errors.New("the JSON does not fit the message")
)

// Unmarshal is protojson.Unmarshal with the additions that the package describes. It also refuses a number in
// application data that it cannot keep exactly.
func Unmarshal(encoded []byte, message proto.Message) error {
	if err := protojson.Unmarshal(encoded, message); err != nil {
		if err := Retry(encoded, message, err); err != nil {
			return err
		}
	}
	return appdata.CheckNumbers(encoded, message)
}

// Retry reads JSON that the standard reader has refused with the error failed. It returns failed, unless the JSON has
// a day in place of a time, or a time that cannot be read. So standard JSON is read only once.
func Retry(encoded []byte, message proto.Message, failed error) error {
	if len(encoded) > limits.RequestBytes.Max {
		return failed
	}
	r := &rewriter{in: encoded, tokens: json.NewDecoder(bytes.NewReader(encoded))}
	if err := r.value(message.ProtoReflect().Descriptor(), maxDepth); err != nil && !errors.Is(err, errMalformed) {
		return err
	}
	if r.copied == 0 {
		return failed
	}
	return protojson.Unmarshal(append(r.out, encoded[r.copied:]...), message)
}

// rewriter moves each day to its own field. It copies all other bytes as they are, so that the standard reader still
// finds every other mistake.
type rewriter struct {
	in, out []byte
	tokens  *json.Decoder
	// copied is how many bytes of in are already in out.
	copied int64
}

// value reads a message, or an array of them.
func (r *rewriter) value(of protoreflect.MessageDescriptor, depth int) error {
	token, err := r.tokens.Token()
	if err != nil || depth == 0 {
		return errMalformed
	}
	if token != json.Delim('{') && token != json.Delim('[') {
		return nil
	}
	for r.tokens.More() {
		if token == json.Delim('{') {
			err = r.member(of, depth)
		} else {
			err = r.value(of, depth-1)
		}
		if err != nil {
			return err
		}
	}
	if _, err := r.tokens.Token(); err != nil {
		return errMalformed
	}
	return nil
}

// member reads a key and its value.
func (r *rewriter) member(of protoreflect.MessageDescriptor, depth int) error {
	start := r.tokens.InputOffset()
	token, err := r.tokens.Token()
	if err != nil {
		return errMalformed
	}
	key, _ := token.(string)
	field := of.Fields().ByJSONName(key)
	if field == nil {
		field = of.Fields().ByTextName(key)
	}
	var inner protoreflect.MessageDescriptor
	if field != nil && !field.IsMap() {
		inner = field.Message()
	}
	if inner != nil && inner.ParentFile().Package() == of.ParentFile().Package() {
		return r.value(inner, depth-1)
	}
	var value json.RawMessage
	if r.tokens.Decode(&value) != nil {
		return errMalformed
	}
	if inner == nil || inner.FullName() != "google.protobuf.Timestamp" || field.IsList() || string(value) == "null" {
		return nil
	}
	return r.timestamp(field, value, start+int64(bytes.IndexByte(r.in[start:], '"')))
}

// timestamp checks the value of a timestamp field whose key begins at offset start.
func (r *rewriter) timestamp(field protoreflect.FieldDescriptor, value json.RawMessage, start int64) error {
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	if _, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return nil
	}
	dayField := field.ContainingMessage().Fields().ByName(field.Name() + "_day")
	if dayField == nil {
		return fmt.Errorf("%s is %.40q, and must be a time with its zone, such as 2027-03-01T09:00:00Z", field.JSONName(), text)
	}
	day := dayForm.FindStringSubmatch(text)
	if day == nil {
		return fmt.Errorf("%s is %.40q, and must be a day such as 2027-03-01, or a time with its zone such as 2027-03-01T09:00:00Z",
			field.JSONName(), text)
	}
	r.out = append(r.out, r.in[r.copied:start]...)
	r.out = fmt.Appendf(r.out, `%q:"%s-%02s-%02s"`, dayField.JSONName(), day[1], day[2], day[3])
	r.copied = r.tokens.InputOffset()
	return nil
}
