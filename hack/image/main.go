// Command image builds the image that the Dockerfile describes, with no container daemon.
//
//	go run ./hack/image --tag registry.example.com/chokepoint:0.1.0 --push
//	go run ./hack/image --tag chokepoint:dev --output dist/image.tar
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const rootsPath = "/etc/ssl/certs/ca-certificates.crt"

var (
	tagFlag = flag.String("tag", "", "the image's name and tag (required)")
	output  = flag.String("output", "", "write the image to this tar file")
	push    = flag.Bool("push", false, "push the image, with the credentials of docker login")
	arch    = flag.String("arch", runtime.GOARCH, "the nodes' architecture")
	roots   = flag.String("ca-roots", rootsPath, "the PEM file of the CA roots to include")
	source  = flag.String("C", ".", "the directory to build in")
)

func main() {
	log.SetFlags(0)
	flag.Usage = func() {
		log.Print("Usage: image --tag NAME:TAG [--output FILE] [--push] [PACKAGE...]\nThe packages are the three servers by default. The first is the entry point.")
		flag.PrintDefaults()
	}
	flag.Parse()
	packages := flag.Args()
	if len(packages) == 0 {
		packages = []string{"./cmd/operator", "./cmd/token-service", "./cmd/proxy"}
	}
	if err := run(packages); err != nil {
		log.Fatal(err)
	}
}

func run(packages []string) error {
	if *tagFlag == "" || (*output == "" && !*push) {
		return errors.New("give --tag, and --output or --push")
	}
	tag, err := name.NewTag(*tagFlag)
	if err != nil {
		return err
	}
	rootsPEM, err := os.ReadFile(*roots)
	if err != nil {
		return fmt.Errorf("reading the CA roots (set --ca-roots): %w", err)
	}
	files, entrypoint, err := compile(packages)
	if err != nil {
		return err
	}
	files[rootsPath] = file{rootsPEM, 0o644}
	image, err := assemble(files, entrypoint)
	if err != nil {
		return err
	}
	if *output != "" {
		if err := os.MkdirAll(filepath.Dir(*output), 0o750); err != nil {
			return err
		}
		if err := tarball.WriteToFile(*output, tag, image); err != nil {
			return err
		}
	}
	if *push {
		if err := remote.Write(tag, image, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return err
		}
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}
	fmt.Printf("%s@%s\n", *tagFlag, digest)
	return nil
}

type file struct {
	data []byte
	mode int64
}

// compile returns the packages' static binaries by their paths in the image, and the first path.
func compile(packages []string) (files map[string]file, entrypoint string, err error) {
	dir, err := os.MkdirTemp("", "chokepoint-image")
	if err != nil {
		return nil, "", err
	}
	defer os.RemoveAll(dir)
	build := exec.Command("go", append([]string{"build", "-ldflags=-s -w -funcalign=64", "-o", dir}, packages...)...)
	build.Dir, build.Stderr = *source, os.Stderr
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOEXPERIMENT=simd", "GOOS=linux", "GOARCH="+*arch)
	if err := build.Run(); err != nil {
		return nil, "", fmt.Errorf("go build: %w", err)
	}
	binaries, err := os.ReadDir(dir)
	if err != nil {
		return nil, "", err
	}
	files = map[string]file{}
	for _, binary := range binaries {
		data, err := os.ReadFile(filepath.Join(dir, binary.Name()))
		if err != nil {
			return nil, "", err
		}
		files["/"+binary.Name()] = file{data, 0o755}
	}
	first, err := filepath.Abs(filepath.Join(*source, packages[0]))
	return files, "/" + filepath.Base(first), err
}

// assemble makes a one-layer image. It holds no time stamp, so the same files give the same digest.
func assemble(files map[string]file, entrypoint string) (v1.Image, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		if err := writer.WriteHeader(&tar.Header{Name: path.Join(".", name), Mode: file.mode, Size: int64(len(file.data))}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(file.data); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressionLevel(gzip.BestSpeed), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: *arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "65532:65532", Entrypoint: []string{entrypoint}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
