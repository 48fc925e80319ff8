package api

import "strings"

// ValidDataName reports whether text may be the namespace or the key of application data: 1 to 64 ASCII letters,
// digits and characters from "_-.$:@".
func ValidDataName(text string) bool {
	return ValidID(strings.Map(func(c rune) rune {
		if strings.ContainsRune(".$:@", c) {
			return '_'
		}
		return c
	}, text))
}

// NamespaceOf returns the namespace in the key of a record of application data.
func NamespaceOf(dataKey string) string {
	return IDOf(strings.TrimSuffix(dataKey, "/"+IDOf(dataKey)))
}

// DataPrefix returns the start of the keys of all application data on a card. With no card, it is that of the data
// on the board itself.
func DataPrefix(cardID string) string { return strings.TrimSuffix(DataKey(cardID, "", ""), "/") }
