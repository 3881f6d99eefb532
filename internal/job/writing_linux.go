package job

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// isBeingWritten reports whether a process here has the file open for writing:
// a read lease is refused then. Only the file's owner, or root, can tell.
func isBeingWritten(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() // ends the lease
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, syscall.EAGAIN) && !isRemote(file)
}

// isRemote knows the file systems that refuse every lease.
func isRemote(file *os.File) bool {
	var info unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &info) != nil {
		return true
	}
	kind := uint32(info.Type)
	return kind == unix.NFS_SUPER_MAGIC || kind == unix.CIFS_SUPER_MAGIC || kind == unix.SMB2_SUPER_MAGIC
}
