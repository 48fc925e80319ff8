package remote

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Ready returns an error unless the server's /readyz says that it is ready for traffic.
func (c *Client) Ready(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(c.to.URL, "/")+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("no answer from %s: %w", c.to.URL, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return fmt.Errorf("the server is not ready (%d): %q", response.StatusCode, strings.TrimSpace(string(why)))
	}
	return nil
}
