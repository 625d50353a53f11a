package savepoint

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/culvert-sync/culvert/internal/localpath"
	"github.com/culvert-sync/culvert/internal/s3"
)

// shelf is a namespace. Names below it use forward slashes.
type shelf interface {
	// place spells a name out for people.
	place(name string) string
	// put stores a file durably, and whole or not at all.
	put(ctx context.Context, name string, data []byte) error
	// get returns a file, or enough of it to tell that it is over maxSize.
	get(ctx context.Context, name string) ([]byte, error)
	// list returns the names in a folder, and none if there is no such folder.
	list(ctx context.Context, dir string) ([]string, error)
	// remove deletes a file. An absent one is no error.
	remove(ctx context.Context, name string) error
}

// folder is a namespace on a disk.
type folder string

// partialSuffix ends the name of a file that is being written.
const partialSuffix = ".partial"

func (f folder) place(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

func (f folder) put(_ context.Context, name string, data []byte) error {
	final := f.place(name)
	dir := filepath.Dir(final)
	if err := localpath.MakeDir(dir, 0o700); err != nil {
		return err
	}
	out, err := os.CreateTemp(dir, filepath.Base(final)+".*"+partialSuffix) // for its owner only
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	if err = errors.Join(err, out.Sync(), out.Close()); err == nil {
		err = os.Rename(out.Name(), final)
	}
	if err != nil {
		_ = os.Remove(out.Name()) // the next savepoint removes it otherwise
		return err
	}
	return localpath.SyncDir(dir)
}

func (f folder) get(_ context.Context, name string) ([]byte, error) {
	in, err := os.Open(f.place(name))
	if err != nil {
		return nil, err
	}
	return readAndClose(in)
}

func readAndClose(in io.ReadCloser) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxSize+1))
	_ = in.Close() // it was only read
	return data, err
}

func (f folder) list(_ context.Context, dir string) (names []string, err error) {
	entries, err := os.ReadDir(f.place(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, err
}

func (f folder) remove(_ context.Context, name string) error {
	if err := os.Remove(f.place(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if dir := path.Dir(name); dir != "." {
		_ = os.Remove(f.place(dir)) // fails until it is empty
	}
	return nil
}

// bucket is a namespace in an object store.
type bucket struct {
	client       *minio.Client
	scheme, name string
	prefix       string
	options      minio.PutObjectOptions
}

func newBucket(scheme string, settings s3.Settings, namespace string) (*bucket, error) {
	const tries = 3 // few, so that a refusal is told as such and not as a timeout
	client, err := settings.Client(tries)
	if err != nil {
		return nil, err
	}
	encryption, err := settings.ServerSide()
	return &bucket{
		client: client, scheme: scheme, name: settings.Bucket, prefix: strings.Trim(path.Clean("/"+namespace), "/"),
		// One plain request with a digest is what every store takes. Not all take signed chunks.
		options: minio.PutObjectOptions{ServerSideEncryption: encryption, DisableMultipart: true, DisableContentSha256: true, SendContentMd5: true},
	}, err
}

func (b *bucket) key(name string) string { return path.Join(b.prefix, name) }

func (b *bucket) place(name string) string { return b.scheme + "://" + path.Join(b.name, b.key(name)) }

func (b *bucket) put(ctx context.Context, name string, data []byte) error {
	_, err := b.client.PutObject(ctx, b.name, b.key(name), bytes.NewReader(data), int64(len(data)), b.options)
	return err
}

func (b *bucket) get(ctx context.Context, name string) ([]byte, error) {
	in, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.key(name), minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	return readAndClose(in)
}

func (b *bucket) list(ctx context.Context, dir string) (names []string, err error) {
	prefix := b.key(dir) + "/"
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix}) {
		if object.Err != nil {
			return nil, object.Err
		}
		names = append(names, strings.TrimPrefix(object.Key, prefix))
	}
	return names, ctx.Err() // a listing that is cancelled just ends
}

func (b *bucket) remove(ctx context.Context, name string) error {
	return b.client.RemoveObject(ctx, b.name, b.key(name), minio.RemoveObjectOptions{})
}
