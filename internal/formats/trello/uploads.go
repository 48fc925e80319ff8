package trello

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"github.com/boardlog/boardlog/internal/formats/importfile"
)

// Upload is a file that someone uploaded to a card in Trello. An import makes it a link, since an export has only
// its address.
type Upload struct {
	// CardID and AttachmentID are the link's ids on the imported board. They are Trello's, if those are valid ids.
	CardID       string `json:"cardId"`
	AttachmentID string `json:"attachmentId"`
	CardTitle    string `json:"cardTitle"`
	// Name is what Trello showed, and FileName what the file was called when it was uploaded.
	Name     string `json:"name"`
	FileName string `json:"fileName"`
	// Bytes is zero if the export does not give the size.
	Bytes int64  `json:"bytes,omitempty"`
	URL   string `json:"url"`
}

// Uploads returns the uploads in an export, in the order of its cards. text must come from importfile.Trello.Open.
func Uploads(text []byte) ([]Upload, error) {
	c, err := planned(text, importfile.Target{})
	if err != nil {
		return nil, err
	}
	return c.uploads, nil
}

// upload returns what an attachment says about its file, or false if it is only a link. Early exports have no
// isUpload, so the address counts too.
func (a attachment) upload() (Upload, bool) {
	address, err := url.Parse(a.URL)
	if err != nil || !a.IsUpload && !strings.EqualFold(address.Hostname(), "trello-attachments.s3.amazonaws.com") {
		return Upload{}, false
	}
	bytes, _ := a.Bytes.number()
	_, last := path.Split(address.Path)
	const exact = 1 << 53
	return Upload{Name: a.Name, FileName: cmp.Or(last, string(a.FileName), a.Name), Bytes: int64(min(max(bytes, 0), exact)), URL: a.URL}, true
}
