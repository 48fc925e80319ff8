package natsconn

import "context"

// Bytes returns the size of one copy of a stream's messages, as NATS counts it. The stream's files are larger while
// they still hold removed messages.
func (c *Conn) Bytes(ctx context.Context, stream string) (uint64, error) {
	info, err := c.Info(ctx, stream, "")
	if err != nil {
		return 0, err
	}
	return info.State.Bytes, nil
}

// Bytes is like Conn.Bytes, for the bucket's stream.
func (b *Bucket) Bytes(ctx context.Context) (uint64, error) { return b.conn.Bytes(ctx, b.stream) }
