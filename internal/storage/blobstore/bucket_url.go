package blobstore

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// attempts is how often a request to S3 is tried. It is low, because a caller is usually waiting.
const attempts = 3

func openBucket(address *url.URL) (Store, error) {
	if err := s3utils.CheckValidBucketName(address.Host); err != nil || address.Port() != "" {
		return nil, errors.New("a bucket's name must follow s3://, and its server goes in ?endpoint=https://HOST:PORT")
	}
	prefix := strings.Trim(address.Path, "/")
	if prefix != "" {
		if checkKey(prefix) != nil {
			return nil, errors.New("the path after the bucket may have only letters, digits, slashes, dots, hyphens and underscores")
		}
		prefix += "/"
	}
	options, err := optionsOf(address)
	if err != nil {
		return nil, err
	}
	endpoint, err := url.Parse(cmp.Or(options.Get("endpoint"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || len(endpoint.Path) > 1 {
		return nil, errors.New("the endpoint must be of the form https://HOST or http://HOST:PORT")
	}
	keys, err := credentialsOf(address.User, options.Get("credentials"))
	if err != nil {
		return nil, err
	}
	transport, err := minio.DefaultTransport(endpoint.Scheme == "https")
	if err != nil {
		return nil, err
	}
	s3, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: keys, Secure: endpoint.Scheme == "https", Transport: transport, MaxRetries: attempts,
		Region: cmp.Or(options.Get("region"), os.Getenv("AWS_REGION"), "us-east-1"),
	})
	if err != nil {
		return nil, err
	}
	return bucket{s3: s3, transport: transport, name: address.Host, prefix: prefix}, nil
}

// optionsOf refuses an unknown option, since a mistyped endpoint would send the data to Amazon.
func optionsOf(address *url.URL) (url.Values, error) {
	options, err := url.ParseQuery(address.RawQuery)
	if err != nil {
		return nil, errors.New("the options after the ? are malformed")
	}
	for name := range options {
		if !slices.Contains([]string{"endpoint", "region", "credentials"}, name) {
			return nil, fmt.Errorf("%.40q is not an option of an S3 URL: use endpoint, region or credentials", name)
		}
	}
	return options, nil
}

func credentialsOf(user *url.Userinfo, source string) (*credentials.Credentials, error) {
	if source == "iam" {
		return credentials.NewIAM(""), nil
	}
	if source != "" {
		return nil, errors.New("the only value of the option credentials is iam")
	}
	key, secret, token := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN")
	if user != nil {
		key, token = user.Username(), ""
		secret, _ = user.Password()
	}
	if key == "" || secret == "" {
		return nil, errors.New("S3 needs credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " +
			"or add credentials=iam to the URL to use the machine's role")
	}
	return credentials.NewStaticV4(key, secret, token), nil
}
