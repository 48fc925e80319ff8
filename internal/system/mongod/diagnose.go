package mongod

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

var (
	errDamaged  = errors.New("MongoDB's files are damaged")
	errDiskFull = errors.New("the disk is full")
)

// WiredTiger's own error codes are negative. Its positive codes are the operating system's errno values.
const (
	wtError      = -31802
	wtTrySalvage = -31809
)

// sign is what one error line suggests about why mongod stopped. A higher value takes priority over a lower
// one, because mongod also reports possible corruption when it is only unable to open or write a file.
type sign int

const (
	noSign sign = iota
	signOfDamage
	// signOfSetUp is a fault outside the files, such as permissions, a limit, a lock or the wrong version.
	signOfSetUp
	signOfFullDisk
)

// diagnose reads the log of a mongod that has exited. It returns the most informative line, and errDamaged,
// errDiskFull or nil. It reports damage only when it is sure, because damaged files are discarded.
func diagnose(lines []logLine) (evidence string, kind error) {
	// Skip the errors from before mongod started listening, because they did not stop it.
	lines = lines[slices.IndexFunc(lines, func(line logLine) bool { return line.ID == listeningID })+1:]
	strongest, gaveUp := noSign, false
	for _, line := range lines {
		if line.Severity != "E" && line.Severity != "F" {
			continue
		}
		gaveUp = gaveUp || line.Severity == "F"
		if found := signOf(line); found > strongest || evidence == "" {
			strongest = found
			evidence = strings.TrimSpace(fmt.Sprintf("%.300s %.300s", line.Message, line.details()))
		}
	}
	switch {
	case strongest == signOfFullDisk:
		return evidence, errDiskFull
	case strongest == signOfDamage && gaveUp:
		return evidence, errDamaged
	}
	return evidence, nil
}

func signOf(line logLine) sign {
	text := line.Message + " " + line.details()
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	switch {
	case says("No space left on device", "quota exceeded"):
		return signOfFullDisk
	case says("Version incompatibility", "unsupported WiredTiger file version", "requires a maximum version"):
		return signOfSetUp
	case line.ID == engineFileID && says("InvalidBSON", "InvalidPath", "FailedToParse"),
		line.ID == engineFailedID && says("WT_NOTFOUND"):
		return signOfDamage
	case line.ID != wiredTigerID:
		return noSign
	}
	code, _ := strconv.Atoi(string(line.Attr.Error))
	switch errno := syscall.Errno(max(code, 0)); {
	case isDiskFull(errno):
		return signOfFullDisk
	case code == wtError, code == wtTrySalvage, errno == syscall.ENOENT,
		errno == syscall.EIO && says("handle-read"),
		errno == syscall.EINVAL && says("Error parsing", "Invalid format"):
		return signOfDamage
	case errno == 0, errno == syscall.EEXIST: // On EEXIST, WiredTiger renames the existing file and continues.
		return noSign
	}
	return signOfSetUp
}

func isDiskFull(err error) bool {
	return errors.Is(err, errDiskFull) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
