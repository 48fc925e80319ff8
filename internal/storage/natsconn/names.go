package natsconn

import (
	"fmt"
	"regexp"
)

// Stream names are directory names, and some file systems ignore case, so only lower case is allowed.
var (
	namespaceForm = regexp.MustCompile(`^([a-z0-9][a-z0-9-]{0,31})?$`)
	domainForm    = regexp.MustCompile(`^[^\s.*>]*$`)
)

func checkNames(config Config) error {
	if !namespaceForm.MatchString(config.Namespace) {
		return fmt.Errorf("the NATS namespace %q must be up to 32 lower-case letters, digits and hyphens", config.Namespace)
	}
	if !domainForm.MatchString(config.Domain) {
		return fmt.Errorf("the JetStream domain %q must be one word, with no dots or wildcards", config.Domain)
	}
	return nil
}

// StreamName returns the full name of a stream or bucket in this installation's namespace.
func (c *Conn) StreamName(name string) string {
	if c.config.Namespace == "" {
		return name
	}
	return c.config.Namespace + "_" + name
}

// Subject returns a subject in this installation's namespace.
func (c *Conn) Subject(subject string) string {
	if c.config.Namespace == "" {
		return subject
	}
	return c.config.Namespace + "." + subject
}

// api returns the subject of a JetStream API call, in the configured domain if there is one.
func (c *Conn) api(call string) string {
	if c.config.Domain == "" {
		return "$JS.API." + call
	}
	return "$JS." + c.config.Domain + ".API." + call
}
