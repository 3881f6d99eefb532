package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/roster/roster/internal/service"
	"github.com/roster/roster/objstore/location"
)

// hdfs loads the same files from a folder and from HDFS, whose servers share the cores.
func (b *bench) hdfs() error {
	dir, err := filepath.Abs(b.path("hdfs"))
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cluster, err := service.StartHDFS(b.ctx, dir)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	config := filepath.Join(dir, "roster.yaml")
	if err := os.WriteFile(config, []byte(cluster.Config()), 0o666); err != nil {
		return err
	}
	return errors.Join(b.compareHDFS("Load from HDFS, Parquet", "parquet", cluster, config), b.compareHDFS("Load from HDFS, CSV", "csv", cluster, config))
}

func (b *bench) compareHDFS(work, extension string, cluster *service.HDFS, config string) error {
	input, err := b.input("coupons", extension, b.coupons())
	if err != nil {
		return err
	}
	if err := b.upload(input, cluster); err != nil {
		return err
	}
	medians, err := alternate(b.runs,
		func() (sample, error) {
			return b.loadFresh("data", cluster.URL()+"/"+filepath.Base(input), "--config", config)
		},
		func() (sample, error) { return b.loadFresh("data-local", input) })
	if err != nil {
		return err
	}
	row(work, medians[0], "local files "+medians[1].String(), fmt.Sprintf("%.2fx", medians[1].seconds/medians[0].seconds))
	remote, err := b.verified("data")
	local, localErr := b.verified("data-local")
	if err = errors.Join(err, localErr); err == nil && remote != local {
		err = fmt.Errorf("the answers differ: %+v from HDFS, %+v from local files", remote, local)
	}
	return err
}

func (b *bench) upload(path string, cluster *service.HDFS) error {
	opener := location.NewOpener(cluster.Settings())
	defer opener.Close()
	root, err := opener.Open(cluster.URL())
	data, readErr := os.ReadFile(path)
	if err = errors.Join(err, readErr); err != nil {
		return err
	}
	return root.Write(b.ctx, filepath.Base(path), data)
}
