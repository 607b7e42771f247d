package certs

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/weir/weir/internal/base/fault"
)

const (
	validYears = 10
	// backdating allows for nodes whose clocks are behind.
	backdating = 24 * time.Hour
)

var hostName = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_][A-Za-z0-9_-]{0,62}(\.[A-Za-z0-9_][A-Za-z0-9_-]{0,62})*$`)

// Create writes the credentials for hosts to dir. The authority and the token
// are new, or those in authorityDir if that is not "". It writes all files or
// none, and replaces none.
func Create(dir, authorityDir string, hosts []string) error {
	template, err := nodeTemplate(hosts)
	if err != nil {
		return err
	}
	files := map[string][]byte{}
	var authority *identity
	if authorityDir == "" {
		authority, err = newAuthority(files)
	} else {
		authority, err = reuseAuthority(files, authorityDir)
	}
	if err != nil {
		return err
	}
	node, err := issue(template, authority)
	if err != nil {
		return err
	}
	if files[CertFile], files[KeyFile], err = node.encode(); err != nil {
		return err
	}
	return writeNew(dir, files)
}

func nodeTemplate(hosts []string) (*x509.Certificate, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "weir node"},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if hostName.MatchString(host) {
			template.DNSNames = append(template.DNSNames, host)
		} else {
			return nil, fault.New(fault.ErrInvalid, "%.300q is neither a host name nor an IP address; leave out any port or scheme", host)
		}
	}
	return template, nil
}

func newAuthority(files map[string][]byte) (*identity, error) {
	authority, err := issue(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "weir cluster " + rand.Text()},
		KeyUsage: x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, nil)
	if err != nil {
		return nil, err
	}
	files[TokenFile] = []byte(rand.Text() + "\n")
	files[AuthorityFile], files[AuthorityKeyFile], err = authority.encode()
	return authority, err
}

func reuseAuthority(files map[string][]byte, dir string) (*identity, error) {
	pair, err := loadPair(dir, AuthorityFile, AuthorityKeyFile)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{AuthorityFile, TokenFile} {
		if files[name], err = os.ReadFile(filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	cert, err := x509.ParseCertificate(pair.Certificate[0])
	return &identity{cert, pair.PrivateKey}, err
}

type identity struct {
	cert *x509.Certificate
	key  crypto.PrivateKey
}

// issue makes a key and its certificate, which signs itself if issuer is nil.
func issue(template *x509.Certificate, issuer *identity) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	issuer = cmp.Or(issuer, &identity{template, key})
	template.NotBefore, template.NotAfter = time.Now().Add(-backdating), time.Now().AddDate(validYears, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return &identity{cert, key}, err
}

func (i *identity) encode() (cert, key []byte, err error) {
	der, err := x509.MarshalPKCS8PrivateKey(i.key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.cert.Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func writeNew(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var created []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path, mode := filepath.Join(dir, name), fs.FileMode(0o600)
		if name == AuthorityFile || name == CertFile {
			mode = 0o644
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err == nil {
			created = append(created, path)
			_, err = file.Write(files[name])
			err = errors.Join(err, file.Sync(), file.Close())
		} else if errors.Is(err, fs.ErrExist) {
			err = fmt.Errorf("%s exists, and credentials are never overwritten; name another directory", path)
		}
		if err != nil {
			for _, path := range created {
				err = errors.Join(err, os.Remove(path))
			}
			return err
		}
	}
	return nil
}
