package archive

import (
	"encoding/csv"
	"io"
)

// WriteTable writes rows as CSV that is safe to open in a spreadsheet. Every cell is escaped as
// user text, so do not pass negative numbers: they would get an apostrophe.
func WriteTable(w io.Writer, rows [][]string) error {
	if _, err := io.WriteString(w, byteOrderMark); err != nil {
		return err
	}
	safe := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			safe[i] = append(safe[i], textCell(cell))
		}
	}
	out := csv.NewWriter(w)
	out.UseCRLF = true
	return out.WriteAll(safe)
}
