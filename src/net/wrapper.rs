//! What the types that wrap an `Fd` in their field `0` pass on to it.

/// `AsyncRead`. It is not for `&T`: two readers would overwrite each other's waker.
macro_rules! async_read {
    ($type:ty $(where $io:ident)? $(, $field:tt)?) => {
        impl$(<$io: std::os::fd::AsFd>)? futures_io::AsyncRead for $type {
            #[inline]
            fn poll_read(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buffer: &mut [u8],
            ) -> std::task::Poll<std::io::Result<usize>> {
                self$(.$field)?.poll_read_shared(cx, buffer)
            }
        }
    };
}

macro_rules! async_write {
    ($type:ty $(where $io:ident)? $(, $field:tt)?) => {
        /// Nothing is buffered, so flushing does nothing. Closing shuts down a socket's writing side.
        impl$(<$io: std::os::fd::AsFd>)? futures_io::AsyncWrite for $type {
            #[inline]
            fn poll_write(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                bytes: &[u8],
            ) -> std::task::Poll<std::io::Result<usize>> {
                self.poll_write_vectored(cx, &[std::io::IoSlice::new(bytes)])
            }

            #[inline]
            fn poll_write_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                slices: &[std::io::IoSlice<'_>],
            ) -> std::task::Poll<std::io::Result<usize>> {
                self$(.$field)?.poll_write_shared(cx, slices)
            }

            #[inline]
            fn poll_flush(
                self: std::pin::Pin<&mut Self>,
                _: &mut std::task::Context<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                std::task::Poll::Ready(Ok(()))
            }

            fn poll_close(
                self: std::pin::Pin<&mut Self>,
                _: &mut std::task::Context<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                std::task::Poll::Ready(self$(.$field)?.end_writing())
            }
        }
    };
}

/// Implements the named groups of methods and traits for a wrapper.
macro_rules! wrap {
    ($type:ident: $($group:ident $(($argument:ty))?),*) => {
        $(wrap!(@$group $type $($argument)?);)*

        impl $type {
            /// Names the socket in dumps and deadlock reports.
            pub fn label(&self, label: impl Into<std::borrow::Cow<'static, str>>) {
                self.0.label(label);
            }
        }

        impl std::os::fd::AsFd for $type {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                std::os::fd::AsFd::as_fd(self.0.get_ref())
            }
        }

        impl std::os::fd::AsRawFd for $type {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                std::os::fd::AsRawFd::as_raw_fd(self.0.get_ref())
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.io.fmt(f)
            }
        }
    };

    (@std $type:ident $std:ty) => {
        impl $type {
            /// Makes a socket of the standard library non-blocking, and wraps it.
            #[track_caller]
            pub fn from_std(socket: $std) -> std::io::Result<$type> {
                socket.set_nonblocking(true)?;
                let socket = std::os::fd::OwnedFd::from(socket).into();
                Ok($type::adopt(socket, std::panic::Location::caller()))
            }

            /// Gives back the socket, which can then go to another thread. It is still non-blocking.
            pub fn into_std(self) -> $std {
                std::os::fd::OwnedFd::from(self.0.into_inner()).into()
            }
        }
    };

    (@local_addr $type:ident $address:ty) => {
        impl $type {
            /// The address of this end.
            pub fn local_addr(&self) -> std::io::Result<$address> {
                self.0.io.local_addr()
            }
        }
    };

    (@peer_addr $type:ident $address:ty) => {
        impl $type {
            /// The address that it is connected to.
            pub fn peer_addr(&self) -> std::io::Result<$address> {
                self.0.io.peer_addr()
            }
        }
    };

    (@readable $type:ident) => {
        impl $type {
            /// A watch that is ready while there is something to take, or the end, or an error.
            /// A `try_` call straight after it does not say that it would block.
            pub fn readable(&self) -> $crate::Watch<'_> {
                self.0.readable()
            }
        }
    };

    (@writable $type:ident) => {
        impl $type {
            /// A watch that is ready while there is room to write, or an error.
            pub fn writable(&self) -> $crate::Watch<'_> {
                self.0.writable()
            }
        }
    };

    (@read $type:ident) => {
        wrap!(@readable $type);
        $crate::net::wrapper::async_read!($type, 0);

        impl $type {
            /// Waits for bytes, reads as many as fit, and gives their number: 0 at the end.
            ///
            /// # Cancel safety
            ///
            /// A dropped future has read nothing.
            #[inline]
            pub fn read(&self, buffer: &mut [u8]) -> impl Future<Output = std::io::Result<usize>> {
                $crate::net::fd::Fd::read(&self.0, buffer)
            }

            /// Reads what is there, or fails with [`WouldBlock`](std::io::ErrorKind::WouldBlock).
            pub fn try_read(&self, buffer: &mut [u8]) -> std::io::Result<usize> {
                self.0.try_read(buffer)
            }

            /// The incoming bytes as a promise stream of chunks, each of 1 byte to 16 KiB. It
            /// resolves to the number of bytes read, when the peer has ended or the consumer stops.
            ///
            /// It reads at most two chunks ahead of the consumer, so a slow one slows the peer.
            ///
            /// # Panics
            ///
            /// With no current executor.
            #[track_caller]
            pub fn chunks(self) -> $crate::promise::PromiseStream<Vec<u8>, u64, std::io::Error> {
                $crate::net::streams::chunks(self, |this| &this.0)
            }
        }
    };

    (@write $type:ident) => {
        wrap!(@writable $type);
        $crate::net::wrapper::async_write!($type, 0);

        impl $type {
            /// Waits for room, writes as much as fits, and gives the number of bytes.
            ///
            /// # Cancel safety
            ///
            /// A dropped future has written nothing.
            #[inline]
            pub fn write(&self, bytes: &[u8]) -> impl Future<Output = std::io::Result<usize>> {
                self.0.write(bytes)
            }

            /// Writes what fits, or fails with [`WouldBlock`](std::io::ErrorKind::WouldBlock).
            pub fn try_write(&self, bytes: &[u8]) -> std::io::Result<usize> {
                self.0.try_write(bytes)
            }

            /// Writes all of `bytes`. Coroutines that write whole messages to one socket need a
            /// [`Mutex`](crate::sync::Mutex), or their parts can mix.
            ///
            /// # Cancel safety
            ///
            /// A dropped future may have written a part. To go on from there, loop over
            /// [`write`](Self::write).
            #[inline]
            pub fn write_all(&self, bytes: &[u8]) -> impl Future<Output = std::io::Result<()>> {
                self.0.write_all(bytes)
            }
        }
    };

    (@stream $type:ident) => {
        wrap!(@read $type);
        wrap!(@write $type);

        impl $type {
            /// Shuts down reading, writing or both. After writing is, the peer reads the end.
            pub fn shutdown(&self, how: std::net::Shutdown) -> std::io::Result<()> {
                self.0.io.shutdown(how)
            }

            /// Splits it into halves that different coroutines can own.
            pub fn into_split(self) -> ($crate::net::split::ReadHalf, $crate::net::split::WriteHalf) {
                $crate::net::split::split(self.0.erase())
            }
        }
    };

    (@listener $type:ident $stream:ty) => {
        wrap!(@readable $type);

        impl $type {
            /// Waits for a connection, and gives it with the peer's address.
            ///
            /// An error means that the listener is broken. A connection that has already failed is
            /// passed over, and while the process is out of descriptors this tries again, at least
            /// every 64 ms.
            ///
            /// # Cancel safety
            ///
            /// A dropped future has accepted nothing.
            #[track_caller]
            pub fn accept(&self) -> impl Future<Output = std::io::Result<($stream, SocketAddr)>> {
                self.accept_at(std::panic::Location::caller())
            }

            async fn accept_at(&self, site: Site) -> std::io::Result<($stream, SocketAddr)> {
                let (stream, peer) = $crate::net::retry::accept(&self.0, |io| io.accept()).await?;
                Ok((<$stream>::adopt(stream, site), peer))
            }

            /// Accepts a waiting connection, or fails with
            /// [`WouldBlock`](std::io::ErrorKind::WouldBlock). Unlike [`accept`](Self::accept), it
            /// also fails when the process is out of descriptors.
            #[track_caller]
            pub fn try_accept(&self) -> std::io::Result<($stream, SocketAddr)> {
                let (stream, peer) = $crate::net::retry::try_accept(&self.0, |io| io.accept())?;
                Ok((<$stream>::adopt(stream, std::panic::Location::caller()), peer))
            }

            /// The connections as a promise stream. When the consumer stops, the listener closes
            /// and the stream resolves. It is rejected only if [`accept`](Self::accept) fails.
            ///
            /// # Panics
            ///
            /// With no current executor.
            #[track_caller]
            pub fn incoming(self) -> $crate::promise::PromiseStream<$stream, (), std::io::Error> {
                self.incoming_until(std::future::pending::<()>())
            }

            /// Like [`incoming`](Self::incoming), but the listener also closes when `stop` ends.
            /// Connections that were accepted are still served, which makes a graceful shutdown.
            ///
            /// # Panics
            ///
            /// With no current executor.
            #[track_caller]
            pub fn incoming_until(
                self,
                stop: impl IntoFuture + 'static,
            ) -> $crate::promise::PromiseStream<$stream, (), std::io::Error> {
                let site = std::panic::Location::caller();
                $crate::net::streams::incoming(async move || Ok(self.accept_at(site).await?.0), stop)
            }
        }
    };

    (@datagram $type:ident $address:ty) => {
        wrap!(@readable $type);
        wrap!(@writable $type);

        impl $type {
            /// Waits for a datagram, and gives its length and sender. What does not fit in `buffer`
            /// is cut off; 65,536 bytes hold any UDP datagram.
            ///
            /// # Cancel safety
            ///
            /// A dropped future has taken nothing.
            pub async fn recv_from(&self, buffer: &mut [u8]) -> std::io::Result<(usize, $address)> {
                self.0.read_with(|socket| socket.recv_from(buffer)).await
            }

            /// Like [`recv_from`](Self::recv_from), but fails with
            /// [`WouldBlock`](std::io::ErrorKind::WouldBlock) instead of waiting.
            pub fn try_recv_from(&self, buffer: &mut [u8]) -> std::io::Result<(usize, $address)> {
                self.0.try_call($crate::kernel::Direction::Read, |socket| socket.recv_from(buffer))
            }

            /// Like [`recv_from`](Self::recv_from), without the sender.
            ///
            /// # Cancel safety
            ///
            /// A dropped future has taken nothing.
            pub async fn recv(&self, buffer: &mut [u8]) -> std::io::Result<usize> {
                self.0.read_with(|socket| socket.recv(buffer)).await
            }

            /// Like [`recv`](Self::recv), but fails with
            /// [`WouldBlock`](std::io::ErrorKind::WouldBlock) instead of waiting.
            pub fn try_recv(&self, buffer: &mut [u8]) -> std::io::Result<usize> {
                self.0.try_call($crate::kernel::Direction::Read, |socket| socket.recv(buffer))
            }

            /// Sends a datagram to the address given to [`connect`](Self::connect).
            ///
            /// # Cancel safety
            ///
            /// A dropped future has sent nothing.
            pub async fn send(&self, bytes: &[u8]) -> std::io::Result<usize> {
                self.0.write(bytes).await
            }

            /// Like [`send`](Self::send), but fails with
            /// [`WouldBlock`](std::io::ErrorKind::WouldBlock) instead of waiting.
            pub fn try_send(&self, bytes: &[u8]) -> std::io::Result<usize> {
                self.0.try_write(bytes)
            }
        }
    };
}

pub(super) use {async_read, async_write, wrap};
