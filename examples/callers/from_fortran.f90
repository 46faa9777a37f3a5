! Blurs an image through the module that `sluice compile --fortran` writes, in both forms.
program from_fortran
  use, intrinsic :: iso_c_binding, only: c_int8_t, c_ptr
  use sl_runtime
  use blur_pipe, only: blur, blur_host
  implicit none

  ! The source's u8[H, W] is (W, H) here, since Fortran's first index moves fastest.
  integer, parameter :: height = 3, width = 5
  integer(c_int8_t), target :: image(width, height), once(width, height)
  integer(c_int8_t) :: twice(width, height)
  type(c_ptr) :: ctx, src, dst

  image = 0
  image(2, 1) = 90
  ctx = sl_context_create()

  ! Buffers check shapes, and keep data on a GPU between calls.
  src = sl_wrap(ctx, image, SL_U8)
  dst = sl_wrap(ctx, once, SL_U8)
  call check(blur(ctx, src, dst))
  call check(sl_host_read(dst))
  call sl_release(src)
  call sl_release(dst)
  print '(5i3)', once

  ! The plain form takes arrays, and then the sizes in the source's order.
  call check(blur_host(ctx, once, twice, H=height, W=width))
  print '(5i3)', twice

  call sl_context_destroy(ctx)

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= SL_OK) error stop sl_error(ctx)
  end subroutine
end program
