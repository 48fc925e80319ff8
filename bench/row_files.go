package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/system/wholefile"
)

const (
	filesPeer = "files"
	fileBytes = 250 * mib
)

var (
	uploadRate   = measure{name: "upload", unit: "MiB/s"}
	downloadRate = measure{name: "download", unit: "MiB/s"}
	// peakGrowth is how far the transfers have raised the server's highest resident memory.
	peakGrowth = measure{"peak-growth", "MiB", true}
)

func files(ctx context.Context, s *stage) (contest, error) {
	ours, _, err := s.newHub(ctx, 2)
	if err != nil {
		return contest{}, err
	}
	dir, err := s.scratchDir()
	if err != nil {
		return contest{}, err
	}
	bare, err := startPeer(ctx, filesPeer, dir)
	if err != nil {
		return contest{}, err
	}
	s.atEnd(bare.stop)
	bareClient, err := bare.dial("none")
	if err != nil {
		return contest{}, err
	}
	content := make([]byte, s.size(fileBytes))
	rand.Read(content)
	if err := ours.settle(ctx); err != nil {
		return contest{}, err
	}
	ourTurn, err := s.transfer(ours.process, ours.user(0).api, ours.boards[0], content)
	bareTurn, bareErr := s.transfer(bare, bareClient, "board", content)
	return contest{ourTurn, bareTurn}, errors.Join(err, bareErr)
}

// transfer returns a turn that uploads one file, and downloads it again.
func (s *stage) transfer(to *process, sdk *client.Client, boardID string, content []byte) (turn, error) {
	before, size := figures{}, float64(len(content))/mib
	return func(ctx context.Context) (figures, error) {
		var fileID string
		up, err := s.timed(ctx, to, func() error {
			file, err := sdk.UploadFile(ctx, boardID, client.Upload{Name: "noise", Content: bytes.NewReader(content), Size: int64(len(content))})
			fileID = file.GetFileId()
			return err
		})
		if err != nil {
			return nil, err
		}
		sum := crc32.NewIEEE()
		down, err := s.timed(ctx, to, func() error {
			body, err := sdk.DownloadFile(ctx, boardID, fileID, 0)
			if err != nil {
				return err
			}
			defer body.Close()
			_, err = io.Copy(sum, body)
			return err
		})
		if err != nil {
			return nil, err
		}
		if sum.Sum32() != crc32.ChecksumIEEE(content) {
			return nil, fmt.Errorf("file %s came back changed", fileID)
		}
		measured := figures{uploadRate: size / up.Seconds(), downloadRate: size / down.Seconds()}
		err = to.notePeakResident(measured)
		if peak, known := measured[peakResident]; known {
			measured[peakGrowth] = peak - before[peakResident]
		}
		return measured, err
	}, to.notePeakResident(before)
}

// filesHandler is the least that keeps a file safely: it flushes the file and its directory. It checks no token, computes
// no hash and stores nothing else.
func filesHandler(dir string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/boards/{board}/files", func(w http.ResponseWriter, r *http.Request) {
		fileID := ids.New()
		if err := saveFile(filepath.Join(dir, fileID), r.Body); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"fileId": fileID})
	})
	mux.HandleFunc("GET /v1/boards/{board}/files/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(dir, filepath.Base(r.PathValue("file"))))
	})
	return mux
}

func saveFile(path string, content io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close(), wholefile.SyncDir(filepath.Dir(path)))
}
