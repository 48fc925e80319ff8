package files

import (
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

const (
	// sniffBytes is what http.DetectContentType reads.
	sniffBytes  = 512
	unknownType = "application/octet-stream"
	// headerNameBytes keeps a name within what disks allow, and its header within what proxies do.
	headerNameBytes = 255
)

var (
	// shownTypes are the images that a browser may show in place. None of them can hold a script.
	shownTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/bmp"}
	// passiveTypes are downloads that keep their type. Any other type is sent as unknownType, so that a page cannot
	// load the file as a script or a style sheet either.
	passiveTypes = []string{
		"application/pdf", "application/zip", "application/json", "text/plain", "text/csv", "text/markdown",
		"audio/mpeg", "audio/ogg", "audio/wav", "video/mp4", "video/webm", "video/quicktime",
	}
	// vagueTypes are what clients send when they don't know.
	vagueTypes = []string{unknownType, "application/x-www-form-urlencoded"}
	// containerTypes are what the first bytes of many kinds of file look like.
	containerTypes = []string{unknownType, "text/plain", "text/xml", "application/zip"}
)

// mediaTypeOf returns the type to record for an upload, from what the client has declared, its first bytes and its name.
func mediaTypeOf(name, declared string, start []byte) string {
	found, _, _ := strings.Cut(http.DetectContentType(start), ";")
	declared, _, _ = mime.ParseMediaType(declared) // It is empty if it is malformed.
	if (declared == "" || slices.Contains(vagueTypes, declared)) && slices.Contains(containerTypes, found) {
		declared, _, _ = mime.ParseMediaType(mime.TypeByExtension(path.Ext(name)))
	}
	// The content decides between images, because a name such as photo.png is often wrong.
	bothImages := slices.Contains(shownTypes, found) && slices.Contains(shownTypes, declared)
	if bothImages || !board.IsMediaType(declared) || slices.Contains(vagueTypes, declared) {
		return found
	}
	return declared
}

// describe sets a download's headers.
func describe(header http.Header, file *boardlogv1.File) {
	mediaType, disposition := file.GetMediaType(), "attachment"
	if slices.Contains(shownTypes, mediaType) {
		disposition = "inline"
	} else if !slices.Contains(passiveTypes, mediaType) {
		mediaType = unknownType
	}
	header.Set("Content-Type", mediaType)
	header.Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": headerName(file)}))
	// If a browser showed the file all the same, it would have no origin and run nothing.
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src 'unsafe-inline'")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("ETag", `"`+file.GetSha256()+`"`)
	// A browser asks again before each use of its copy, so that lost access and erasures apply at once.
	header.Set("Cache-Control", "private, no-cache")
}

// headerName returns a file's name without the characters that make it a path, or that hide its real ending.
func headerName(file *boardlogv1.File) string {
	name := strings.Map(func(character rune) rune {
		if character == '/' || character == '\\' || unicode.IsControl(character) || unicode.Is(unicode.Bidi_Control, character) {
			return '_'
		}
		return character
	}, file.GetName())
	if len(name) > headerNameBytes {
		const endingBytes = 32
		name = strings.ToValidUTF8(name[:headerNameBytes-endingBytes], "") + strings.ToValidUTF8(name[len(name)-endingBytes:], "")
	}
	if strings.Trim(name, ". ") == "" {
		return file.GetFileId()
	}
	return name
}
