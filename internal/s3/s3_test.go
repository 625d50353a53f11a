package s3

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/minio/minio-go/v7"
)

func TestSettingsOutrankTheEnvironment(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "env-id", "AWS_SECRET_ACCESS_KEY": "env-secret", "AWS_SESSION_TOKEN": "env-token",
		"AWS_REGION": "env-region", "AWS_ENDPOINT_URL_S3": "127.0.0.1:1",
	} {
		t.Setenv(name, value)
	}
	for _, c := range []struct {
		settings map[string]string
		want     Settings
	}{
		{nil, Settings{Bucket: "state", Endpoint: "127.0.0.1:1", Region: "env-region", AccessKey: "env-id", SecretKey: "env-secret", SessionToken: "env-token"}},
		{map[string]string{
			"fs.s3a.endpoint": "127.0.0.1:2", "fs.s3a.bucket.state.endpoint": "127.0.0.1:3", "fs.s3a.endpoint.region": "here",
			"fs.s3n.awsAccessKeyId": "id", "fs.s3a.secret.key": "secret", "fs.s3a.connection.ssl.enabled": "false", "fs.s3a.path.style.access": "true",
			"fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
		}, Settings{Bucket: "state", Endpoint: "127.0.0.1:3", Plain: true, Region: "here", Lookup: minio.BucketLookupPath, AccessKey: "id", SecretKey: "secret"}},
	} {
		got, err := FromS3A("s3a://state/", c.settings)
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestBareHostHasTLSUnlessItIsTurnedOff(t *testing.T) {
	for want, s := range map[string]Settings{
		"https://127.0.0.1:1": {Endpoint: "127.0.0.1:1"},
		"http://127.0.0.1:2":  {Endpoint: "127.0.0.1:2", Plain: true},
		"https://127.0.0.1:3": {Endpoint: "https://127.0.0.1:3/", Plain: true},
	} {
		s.Bucket, s.AccessKey, s.SecretKey = "state", "id", "secret"
		if client, err := s.Client(1); err != nil || client.EndpointURL().String() != want {
			t.Errorf("%s does not lead to %s: %v", s.Endpoint, want, err)
		}
	}
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	for key, value := range map[string]string{"fs.s3a.aws.credentials.provider": "AssumedRoleCredentialProvider", "fs.s3a.encryption.algorithm": "CSE-KMS"} {
		s, err := FromS3A("state", map[string]string{key: value})
		if err == nil {
			_, err = s.ServerSide()
		}
		if err == nil || !strings.Contains(err.Error(), value) {
			t.Errorf("%s = %s: got %v", key, value, err)
		}
	}
}
