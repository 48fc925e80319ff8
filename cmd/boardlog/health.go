package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) healthCommand() *cobra.Command {
	return a.calling(&cobra.Command{
		Use:     "health",
		Short:   "Exit with 0 if the server is ready",
		Long:    "Ask the server's /readyz, for a health check where there is no curl.",
		Example: "  boardlog health",
	}, func(ctx context.Context, _ []string) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		if err := a.client.Ready(ctx); err != nil {
			return err
		}
		return a.print(map[string]bool{"ready": true}, "ready\n")
	})
}
