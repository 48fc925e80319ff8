package board

import (
	"regexp"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// NoFile returns the refusal for a file that doesn't exist, or that a board has no right to.
func NoFile(fileID string) *refusal.Error {
	return refusal.New(refusal.NotFound,
		"this board has no file %.80q: it was not uploaded here, was not attached in time, or has been redacted", fileID)
}

// SetFile makes an attachment hold a file, or none if file is nil. It leaves the attachment's name.
func SetFile(attachment *boardlogv1.Attachment, file *boardlogv1.File) {
	attachment.FileId, attachment.Size = file.GetFileId(), file.GetSize()
	attachment.MediaType, attachment.Sha256 = file.GetMediaType(), file.GetSha256()
}

// FileOf returns the file that an attachment holds, or nil.
func FileOf(attachment *boardlogv1.Attachment) *boardlogv1.File {
	if attachment.GetFileId() == "" {
		return nil
	}
	return &boardlogv1.File{
		FileId: attachment.GetFileId(), Name: attachment.GetName(), Size: attachment.GetSize(),
		MediaType: attachment.GetMediaType(), Sha256: attachment.GetSha256(),
	}
}

var (
	mediaTypeForm = regexp.MustCompile(`^[a-z0-9][a-z0-9.+_-]{0,126}/[a-z0-9][a-z0-9.+_-]{0,126}$`)
	sha256Form    = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// IsMediaType reports whether a text is a media type in lower case, with no parameters.
func IsMediaType(text string) bool { return mediaTypeForm.MatchString(text) }

// checkAttachment refuses an attachment that describes a file only in part.
func checkAttachment(attachment *boardlogv1.Attachment) error {
	if attachment.GetFileId()+attachment.GetMediaType()+attachment.GetSha256() == "" && attachment.GetSize() == 0 {
		return nil
	}
	if !IsMediaType(attachment.GetMediaType()) || !sha256Form.MatchString(attachment.GetSha256()) {
		return invalid("a file needs a media type such as image/png, and a SHA-256 in lower-case hex")
	}
	return checkIDs(attachment.GetFileId())
}
